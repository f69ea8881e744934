"use strict";
// Text from the results reaches the page only through textContent or a canvas.

// Grey for the reshuffle, then Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLORS = ["#555555", "#e69f00", "#0072b2", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8a7d00"];
const MOST_CLASSES = 30;

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.plugins.legend.display = false;

const byId = (id) => document.getElementById(id);
const words = (metric) => metric.replaceAll("_", " ");
const mean = (values) => values.reduce((a, b) => a + b) / values.length;
const axis = (text, more) => ({ title: { display: true, text }, ...more });
const percent = { format: { style: "percent", minimumFractionDigits: 0, maximumFractionDigits: 1 } };

function deviation(values) {
  const center = mean(values);
  return Math.sqrt((mean(values.map((v) => (v - center) ** 2)) * values.length) / (values.length - 1));
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function gridIn(section, legendOf = []) {
  const keys = legendOf.length > 0 && add(section, "div", { className: "legend" });
  for (const { name, color } of legendOf) {
    add(keys, "span", { textContent: name }).style.setProperty("--color", color);
  }
  return add(section, "div", { className: "grid" });
}

function figure(grid, title) {
  const element = add(grid, "figure");
  add(element, "h4", { textContent: title });
  return element;
}

function plot(grid, title, type, data, options) {
  const frame = add(figure(grid, title), "div", { className: "plot" });
  new Chart(add(frame, "canvas", { role: "img", ariaLabel: title }), { type, data, options });
}

function showSummary(article, results) {
  const count = (n) => n.toLocaleString("en");
  const fill = (name, text) => (article.querySelector(name).textContent = text);
  const shape = results.columns > 0 ? ` of ${count(results.columns)} columns, ${count(results.test_rows)} held out` : "";
  fill(".setting", `${count(results.rows)} training rows${shape}; ${results.setting}.`);
  fill(".recommendation", results.recommendation);
  fill(".python", results.python.join("\n"));
  const table = article.querySelector(".summary");
  const [heading, ...rows] = results.table;
  const top = add(table, "tr");
  for (const textContent of [...heading, "preparation", "filled rows"]) add(top, "th", { textContent });
  results.methods.forEach((method, i) => {
    const row = add(table, "tr", { className: method.name === results.choice ? "chosen" : "" });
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

function plotCurves(grid, title, methods, metric, along) {
  const datasets = methods.flatMap((method) => curveWithBand(method, metric, along));
  const type = along === "step" ? "linear" : "logarithmic";
  const x = axis(along, { type, ticks: { maxTicksLimit: 8, maxRotation: 0 } });
  const y = axis(words(metric), /(accuracy|recall)$/.test(metric) ? { ticks: percent } : {});
  plot(grid, title, "line", { datasets }, { scales: { x, y } });
}

function showCurves(section, { methods, metric: judged }) {
  const grid = gridIn(section, methods);
  const wanted = [judged, "train_loss", "test_loss", "test_accuracy", "train_perplexity", "test_perplexity"];
  for (const metric of new Set(wanted.filter((name) => name in methods[0].runs[0].curve[0]))) {
    const title = words(metric).replace(/./, (letter) => letter.toUpperCase());
    plotCurves(grid, `${title} by step`, methods, metric, "step");
    plotCurves(grid, `${title} by wall time`, methods, metric, "seconds");
  }
}

function showLengths(section, { methods, world_size }) {
  const grid = gridIn(section, methods);
  const labels = ["padding", "spread", ...(world_size > 1 ? ["waiting"] : [])];
  const shares = methods.map(({ name, color, runs }) => ({
    label: name,
    backgroundColor: color,
    data: labels.map((metric) => mean(runs.map((run) => run.curve[0][metric]))),
  }));
  plot(grid, "Over all steps", "bar", { labels, datasets: shares }, {
    scales: { y: axis("lower is better", { ticks: percent }) },
  });
  const tokens = methods.map(({ name, color, runs }) => ({
    label: name,
    borderColor: color,
    backgroundColor: color,
    borderWidth: 1.5,
    pointRadius: 0,
    data: runs[0].step_tokens.map((y, x) => ({ x, y })),
  }));
  plot(grid, "Tokens in each of the first steps", "line", { datasets: tokens }, {
    scales: { x: axis("step", { type: "linear" }), y: axis("tokens, without padding", { min: 0 }) },
  });
}

function showGradients(section, { methods }) {
  const [reshuffle] = methods;
  const grid = gridIn(section, methods);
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

function showClasses(section, { methods, classes: { labels, rows } }) {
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
  plot(gridIn(section, methods), title, "bar", { labels: shown.map((c) => shorten(labels[c])), datasets }, {
    scales: { y: axis("share of batches", { ticks: percent }) },
  });
}

function showMarginals(section, { methods, projection: { x, y, rows } }) {
  const grid = gridIn(section);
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

function showTopics(section, { methods }) {
  const grid = gridIn(section);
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

function showComparison(results) {
  const article = byId("page").appendChild(byId("comparison").content.firstElementChild.cloneNode(true));
  const [reshuffle] = results.methods;
  const trained = results.model !== "lengths";
  showSummary(article, results);
  if (!trained) article.querySelector("p.training").remove();
  for (const [name, show, applies] of [
    [".lengths", showLengths, !trained],
    [".curves", showCurves, trained],
    [".gradients", showGradients, reshuffle.gradient_errors.length > 0],
    [".classes", showClasses, results.classes.labels.length > 0],
    [".marginals", showMarginals, trained && results.model !== "towers"],
    [".topics", showTopics, reshuffle.runs[0].topics.length > 0],
  ]) {
    if (applies) show(article.querySelector(name), results);
    else article.querySelector(name).remove();
  }
}

function showSavings({ description, savings }) {
  add(byId("page"), "p", { textContent: description });
  const grid = add(byId("page"), "div", { className: "grid overview" });
  const legend = { display: true, labels: { boxWidth: 12 } };
  for (const { title, description, python, unit, picture, x, y, sides } of savings) {
    const column = add(grid, "section");
    const [before, after] = sides.map(({ costs }) => mean(costs).toLocaleString("en", { maximumSignificantDigits: 3 }));
    add(column, "h2", { textContent: title });
    add(column, "p", { className: "recommendation", textContent: `From ${before} to ${after} ${unit}` });
    const datasets = sides.map(({ name, points }, i) => ({
      label: name,
      data: points.map(([x, y]) => ({ x, y })),
      borderColor: COLORS[i],
      backgroundColor: COLORS[i],
      borderWidth: 2,
      pointRadius: 0,
    }));
    const scales = { x: axis(x, { type: "linear", ticks: { maxTicksLimit: 5 } }), y: axis(y, { beginAtZero: x === "step" }) };
    plot(column, picture, "line", { datasets }, { scales, plugins: { legend } });
    add(column, "pre", { className: "python", textContent: python });
    add(column, "p", { className: "note", textContent: description });
  }
}

const content = JSON.parse(byId("results").textContent);
content.methods?.forEach((method, i) => (method.color = COLORS[i % COLORS.length]));
document.title = byId("title").textContent = `Varibatch on ${content.title}`;
(content.savings ? showSavings : showComparison)(content);
