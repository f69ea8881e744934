"use strict";
// Text from the results reaches the page only through textContent or a canvas.

const results = JSON.parse(document.getElementById("results").textContent);
const { methods } = results;
const reshuffle = methods[0];

// Grey for the reshuffle, then Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLORS = ["#555555", "#e69f00", "#0072b2", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8a7d00"];
const MOST_CLASSES = 30;
methods.forEach((method, i) => (method.color = COLORS[i % COLORS.length]));

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.plugins.legend.display = false;

const byId = (id) => document.getElementById(id);
const mean = (values) => values.reduce((a, b) => a + b) / values.length;
const axis = (text, more) => ({ title: { display: true, text }, ...more });
const percent = { format: { style: "percent", maximumFractionDigits: 1 } };

function deviation(values) {
  const center = mean(values);
  return Math.sqrt((mean(values.map((v) => (v - center) ** 2)) * values.length) / (values.length - 1));
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function gridIn(id, { legend }) {
  const keys = legend && add(byId(id), "div", { className: "legend" });
  for (const { name, color } of legend ? methods : []) {
    add(keys, "span", { textContent: name }).style.setProperty("--color", color);
  }
  return add(byId(id), "div", { className: "grid" });
}

function figure(grid, title) {
  const element = add(grid, "figure");
  add(element, "h3", { textContent: title });
  return element;
}

function plot(grid, title, type, data, options) {
  const frame = add(figure(grid, title), "div", { className: "plot" });
  new Chart(add(frame, "canvas", { role: "img", ariaLabel: title }), { type, data, options });
}

function showSummary() {
  const count = (n) => n.toLocaleString("en");
  document.title = byId("title").textContent = `Varibatch on ${results.title}`;
  byId("setting").textContent =
    `Model ${results.model}; ${count(results.rows)} training rows of ${count(results.columns)} ` +
    `columns, ${count(results.test_rows)} held out; ${count(results.steps)} steps of ` +
    `${count(reshuffle.batch_size)} rows; ${reshuffle.runs.length} seeds.`;
  byId("recommendation").textContent = results.recommendation;
  const [heading, ...rows] = results.table;
  const top = add(byId("summary"), "tr");
  for (const textContent of [...heading, "preparation", "filled rows"]) add(top, "th", { textContent });
  methods.forEach((method, i) => {
    const row = add(byId("summary"), "tr", { className: method.name === results.choice ? "chosen" : "" });
    row.style.setProperty("--color", method.color);
    const more = [`${method.preparation_seconds.toFixed(2)} s`, `${(100 * method.filled_share).toFixed(1)}%`];
    for (const textContent of [...rows[i], ...more]) add(row, "td", { textContent });
  });
}

// A method's mean, and a band around it. The untrained model would flatten all that follows.
function curveWithBand({ name, color, runs }, metric, along) {
  const points = (deviations) =>
    runs[0].curve.slice(1).map((_, i) => {
      const column = (key) => runs.map((run) => run.curve[i + 1][key]);
      return { x: mean(column(along)), y: mean(column(metric)) + deviations * deviation(column(metric)) };
    });
  const edge = { borderWidth: 0, pointRadius: 0, pointHitRadius: 0, backgroundColor: color + "22" };
  return [
    { label: name, data: points(0), borderColor: color, backgroundColor: color, borderWidth: 2, pointRadius: 2 },
    { ...edge, data: points(1), fill: "+1" },
    { ...edge, data: points(-1) },
  ];
}

function showCurves() {
  const grid = gridIn("curves", { legend: true });
  const wanted = [results.metric, "train_loss", "test_loss", "test_accuracy", "train_perplexity", "test_perplexity"];
  for (const metric of new Set(wanted.filter((name) => name in reshuffle.runs[0].curve[0]))) {
    const words = metric.replaceAll("_", " ");
    const y = axis(words, metric.endsWith("accuracy") ? { ticks: percent } : {});
    for (const [along, name, type] of [["step", "step", "linear"], ["seconds", "wall time", "logarithmic"]]) {
      const datasets = methods.flatMap((method) => curveWithBand(method, metric, along));
      const x = axis(along, { type, ticks: { maxTicksLimit: 8, maxRotation: 0 } });
      plot(grid, `${words[0].toUpperCase()}${words.slice(1)} by ${name}`, "line", { datasets }, { scales: { x, y } });
    }
  }
}

function showGradients() {
  const grid = gridIn("gradients", { legend: true });
  const labels = reshuffle.gradient_errors.map((error) => `step ${error.step}`);
  const bars = (method, label, opacity, value) => ({
    label,
    stack: method.name,
    backgroundColor: method.color + opacity,
    data: method.gradient_errors.map((error, i) => value(error, reshuffle.gradient_errors[i].total)),
  });
  const errors = methods.flatMap((m) => [
    bars(m, `${m.name}: variance`, "ff", (error, unit) => error.variance / unit),
    bars(m, `${m.name}: bias`, "55", (error, unit) => (error.total - error.variance) / unit),
  ]);
  const tallest = Math.max(...methods.flatMap((m) => bars(m, "", "", (error, unit) => error.total / unit).data));
  const cut = tallest > 4;
  plot(grid, "Error relative to the reshuffle" + (cut ? " (cut off at 4)" : ""), "bar", { labels, datasets: errors }, {
    scales: { x: { stacked: true }, y: axis("lower is better", { stacked: true, max: cut ? 4 : undefined }) },
  });
  const sizes = methods.map((m) => bars(m, m.name, "ff", (error) => error.equivalent_batch_size));
  plot(grid, "Equivalent uniform batch size", "bar", { labels, datasets: sizes }, {
    scales: { y: axis("rows (higher is better)", { type: "logarithmic", min: 1 }) },
  });
}

function showClasses() {
  const { labels, rows } = results.classes;
  if (labels.length === 0) return byId("classes").remove();
  const bySize = [...rows.keys()].sort((a, b) => rows[b] - rows[a]);
  const all = bySize.length <= MOST_CLASSES;
  const shown = all ? bySize : [...bySize.slice(0, MOST_CLASSES / 2), ...bySize.slice(-MOST_CLASSES / 2)];
  const datasets = methods.map(({ name, color, class_shares }) => ({
    label: name,
    backgroundColor: color,
    data: shown.map((c) => class_shares[c]),
  }));
  const title = all ? "Classes, largest first" : `The largest and smallest of ${labels.length} classes`;
  const shorten = (text) => (text.length > 24 ? text.slice(0, 23) + "…" : text);
  plot(gridIn("classes", { legend: true }), title, "bar", { labels: shown.map((c) => shorten(labels[c])), datasets }, {
    scales: { y: axis("share of batches", { ticks: percent }) },
  });
}

function showMarginals() {
  const grid = gridIn("marginals", { legend: false });
  const { x, y, rows } = results.projection;
  const tooltip = { callbacks: { label: ({ raw }) => `training row ${raw.row}: ${raw.often.toFixed(2)} times as often` } };
  for (const { name, color, relative_marginals } of methods) {
    const points = relative_marginals.map((often, i) => (
      { x: x[i], y: y[i], r: often > 0 ? 1.8 * Math.sqrt(often) : 2, often, row: rows[i] }));
    const datasets = [
      { data: points.filter((p) => p.often > 0), backgroundColor: color + "77", borderWidth: 0 },
      { data: points.filter((p) => p.often === 0), pointStyle: "crossRot", borderColor: "#aaaaaa" },
    ];
    const bare = { ticks: { display: false }, grid: { display: false } };
    plot(grid, name, "bubble", { datasets }, { scales: { x: bare, y: bare }, plugins: { tooltip } });
  }
}

function showTopics() {
  if (reshuffle.runs[0].topics.length === 0) return byId("topics").remove();
  const grid = gridIn("topics", { legend: false });
  for (const { name, color, runs } of methods) {
    const list = add(figure(grid, name), "ol");
    for (const topic of runs[0].topics) {
      const item = add(list, "li");
      for (const { word, share } of topic) {
        const chip = add(item, "span", { textContent: word, title: `${(100 * share).toFixed(1)}%` });
        chip.style.background = `color-mix(in srgb, ${color} ${(40 * share) / topic[0].share}%, white)`;
      }
    }
  }
}

showSummary();
showCurves();
showGradients();
showClasses();
showMarginals();
showTopics();
