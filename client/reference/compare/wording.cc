#include "client/reference/compare/wording.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/reference/compare/statistics.h"

namespace varibatch::compare {
namespace {

using Row = std::vector<std::string>;

std::string Words(const std::string& metric) { return absl::StrReplaceAll(metric, {{"_", " "}}); }

std::string Figure(double value, const std::string& metric) {
  if (metric.ends_with("loss")) return absl::StrFormat("%.4f", value);
  if (metric.ends_with("perplexity")) return absl::StrFormat("%.2f", value);
  return absl::StrFormat("%.2f%%", 100 * value);
}

std::string MeanFigure(const MethodResult& method, const std::string& metric) {
  return Figure(Mean(method, metric), metric);
}

std::string Cell(const MethodResult& method, const std::string& metric) {
  const Spread result = SpreadOf(Finals(method, metric));
  return Figure(result.mean, metric) + " ± " + Figure(result.deviation, metric);
}

double MeanSeconds(const MethodResult& method) {
  double sum = 0;
  for (const Run& run : method.runs) sum += run.curve.back().seconds;
  return sum / static_cast<double>(method.runs.size());
}

std::vector<Row> TrainingTable(const Comparison& comparison) {
  std::vector<Row> table = {{"method", Words(comparison.metric), "rate", "seconds"}};
  if (!comparison.methods[0].gradient_errors.empty()) table[0].emplace_back("as batch of");
  for (const MethodResult& method : comparison.methods) {
    Row& row = table.emplace_back(Row{method.name, Cell(method, comparison.metric),
                                      absl::StrFormat("%.3g", method.learning_rate),
                                      absl::StrFormat("%.2f", MeanSeconds(method))});
    if (method.gradient_errors.empty()) continue;
    row.push_back(absl::StrFormat("%.0f", method.gradient_errors.back().equivalent_batch_size));
  }
  return table;
}

std::vector<Row> LengthsTable(const Comparison& comparison) {
  std::vector<Row> table = {{"method", "padding", "spread", "parts", "largest part"}};
  if (comparison.world_size > 1) table[0].emplace_back("waiting");
  for (const MethodResult& method : comparison.methods) {
    Row& row = table.emplace_back(
        Row{method.name, Cell(method, "padding"), MeanFigure(method, "spread"),
            absl::StrCat(method.parts),
            absl::StrFormat("%.0f", std::ranges::max(Finals(method, "largest_part")))});
    if (comparison.world_size > 1) row.push_back(MeanFigure(method, "waiting"));
  }
  return table;
}

// Whether some rows count for more in the loss than they do under a reshuffle.
bool ChangesObjective(const v1::SamplerSpec& spec) {
  if (spec.weights() == v1::WEIGHTING_UNBIASED) return false;
  const bool whole_epochs = spec.has_uniform() || spec.has_stratified() ||
                            spec.has_herded_epochs() || spec.has_neighbors();
  const v1::Target& target = spec.target();
  return !whole_epochs || target.has_balanced() || target.has_flat() || target.has_custom() ||
         !spec.mix().empty() || spec.weights() == v1::WEIGHTING_QUADRATURE;
}

// Test rows may have other shares than the data, and then only the training rows show the price.
std::string Price(const MethodResult& method, const MethodResult& reshuffle) {
  if (!ChangesObjective(method.spec)) return "";
  const train::Metrics& known = method.runs[0].curve.back().metrics;
  std::vector<std::string> plain;
  for (const char* kind : {"_accuracy", "_recall", "_perplexity", "_loss"}) {
    for (const std::string rows : {"test", "train"}) {
      if (known.contains(rows + kind)) plain.push_back(rows + kind);
    }
    if (!plain.empty()) break;
  }
  const auto worse = std::ranges::find_if(plain, [&](const std::string& metric) {
    return Direction(metric) * (Mean(method, metric) - Mean(reshuffle, metric)) < 0;
  });
  const std::string& metric = worse == plain.end() ? plain.back() : *worse;
  return absl::StrCat(" It changes the objective, since some rows count for more than others. ",
                      worse == plain.end() ? "That costs nothing here" : "That has a price",
                      ": its plain ", Words(metric), " is ", MeanFigure(method, metric),
                      ", against ", MeanFigure(reshuffle, metric), " for a reshuffle.");
}

std::string LengthsEvidence(const Comparison& comparison, const MethodResult& method) {
  const MethodResult& reshuffle = comparison.methods.front();
  const MethodResult& grouped = comparison.methods.back();
  return absl::StrFormat(
      "Its padding is %s, against %s for a reshuffle, so the model computes %.2f times as many "
      "tokens. A step's tokens vary by %s, against %s. Grouping by length pads %s, and its steps "
      "vary by %s.%s",
      MeanFigure(method, "padding"), MeanFigure(reshuffle, "padding"),
      (1 - Mean(reshuffle, "padding")) / (1 - Mean(method, "padding")),
      MeanFigure(method, "spread"), MeanFigure(reshuffle, "spread"), MeanFigure(grouped, "padding"),
      MeanFigure(grouped, "spread"),
      ChangesObjective(method.spec) ? " It changes the objective, at a price not measured here."
                                    : "");
}

}  // namespace

std::string Setting(const Comparison& comparison) {
  const MethodResult& reshuffle = comparison.methods[0];
  return absl::StrCat(
      comparison.model, ", ", comparison.steps, " steps of ", reshuffle.spec.batch_size(), " rows",
      comparison.world_size > 1 ? absl::StrCat(" on ", comparison.world_size, " ranks") : "", ", ",
      reshuffle.runs.size(), " seeds");
}

std::vector<Row> Table(const Comparison& comparison) {
  return comparison.model == kLengths ? LengthsTable(comparison) : TrainingTable(comparison);
}

std::string Advice(const Comparison& comparison, const MethodResult& method,
                   const MethodResult& rival) {
  const std::string use = absl::StrCat("Use --method ", method.name, ". ");
  if (comparison.model == kLengths) return use + LengthsEvidence(comparison, method);
  const MethodResult& reshuffle = comparison.methods[0];
  const std::string& metric = comparison.metric;
  return absl::StrFormat(
      "%sAfter %d steps its %s is %s, against %s for %s, in %.1f times the time.%s", use,
      comparison.steps, Words(metric), MeanFigure(method, metric), MeanFigure(rival, metric),
      &rival == &reshuffle ? "a reshuffle" : "balanced sampling",
      MeanSeconds(method) / MeanSeconds(rival), Price(method, reshuffle));
}

std::string NoGain(const Comparison& comparison) {
  const bool uncut = comparison.methods[0].parts * comparison.world_size == 1;
  return absl::StrCat("No gain here: no method's ", Words(comparison.metric),
                      " is clearly better than the baselines'. Keep a plain reshuffle.",
                      uncut ? " Sorting saves padding only if a step has several micro-batches or "
                              "ranks; see --micro-batches and --world-size."
                            : "");
}

}  // namespace varibatch::compare
