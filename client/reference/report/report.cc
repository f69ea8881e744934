#include "client/reference/report/report.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "absl/strings/str_replace.h"
#include "client/reference/compare/wording.h"
#include "client/reference/report/assets.h"
#include "client/reference/report/projection.h"
#include "client/reference/report/python_lines.h"

namespace varibatch::report {
namespace {

using nlohmann::json;

constexpr int kFormatVersion = 1;
constexpr Index kMostPoints = 1500;

json RunJson(const compare::Run& run, const std::vector<std::string>& vocabulary) {
  json curve = json::array();
  for (const compare::Checkpoint& checkpoint : run.curve) {
    json& point = curve.emplace_back(checkpoint.metrics);
    point.update({{"step", checkpoint.step}, {"seconds", checkpoint.seconds}});
  }
  json topics = json::array();
  for (const train::Topic& topic : run.topics) {
    json& words = topics.emplace_back(json::array());
    for (const auto [column, share] : topic) {
      words.push_back({{"word", vocabulary[column]}, {"share", share}});
    }
  }
  return {{"curve", curve}, {"topics", topics}, {"step_tokens", run.step_tokens}};
}

json MethodJson(const Subject& subject, const compare::MethodResult& method,
                std::span<const Index> shown_rows) {
  const Dataset& data = *subject.task.train;
  const auto drawn = static_cast<double>(std::reduce(method.draws.begin(), method.draws.end()));
  std::vector<double> class_shares(data.labels.class_count());
  for (Index row = 0; row < data.labels.classes.size(); ++row) {
    class_shares[data.ClassOf(row)] += static_cast<double>(method.draws[row]) / drawn;
  }
  json result = {{"name", method.name},
                 {"baseline", method.baseline},
                 {"batch_size", method.spec.batch_size()},
                 {"plan_id", method.plan_id},
                 {"gradient_errors", json::array()},
                 {"learning_rate", method.learning_rate},
                 {"preparation_seconds", method.preparation_seconds},
                 {"filled_share", static_cast<double>(method.filled) / drawn},
                 {"class_shares", class_shares}};
  for (const Index row : shown_rows) {
    result["relative_marginals"].push_back(static_cast<double>(method.draws[row] * data.rows()) /
                                           drawn);
  }
  for (const compare::Run& run : method.runs) {
    result["runs"].push_back(RunJson(run, subject.vocabulary));
  }
  for (const compare::GradientError& error : method.gradient_errors) {
    result["gradient_errors"].push_back({{"step", error.step},
                                         {"total", error.total},
                                         {"variance", error.variance},
                                         {"equivalent_batch_size", error.equivalent_batch_size}});
  }
  return result;
}

}  // namespace

std::string ResultsJson(const Subject& subject, const compare::Comparison& comparison,
                        const compare::Verdict& verdict) {
  const Dataset& data = *subject.task.train;
  const std::vector<Index> rows = train::SomeRows(data, kMostPoints);
  const auto [x, y] = Project(data, rows);
  json results = {{"version", kFormatVersion},
                  {"title", subject.title},
                  {"description", ""},
                  {"setting", Setting(comparison)},
                  {"world_size", comparison.world_size},
                  {"rows", data.rows()},
                  {"columns", data.source_columns()},
                  {"test_rows", subject.task.test == nullptr ? 0 : subject.task.test->rows()},
                  {"classes", {{"labels", data.labels.names}, {"rows", data.labels.sizes}}},
                  {"projection", {{"rows", rows}, {"x", x}, {"y", y}}},
                  {"model", comparison.model},
                  {"metric", comparison.metric},
                  {"steps", comparison.steps},
                  {"table", json::array()},
                  {"significance_level", verdict.significance_level},
                  {"choice", verdict.choice->name},
                  {"python", PythonLines(comparison, *verdict.choice, subject.name)},
                  {"recommendation", verdict.recommendation}};
  for (const auto& row : verdict.table) results["table"].push_back(row);
  for (size_t i = 0; i < comparison.methods.size(); ++i) {
    json& method =
        results["methods"].emplace_back(MethodJson(subject, comparison.methods[i], rows));
    method["p_value"] = verdict.p_values[i];
    method["python"] = PythonLines(comparison, comparison.methods[i], subject.name);
  }
  return results.dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string SavingsJson(std::string_view description, std::span<const demo::Saving> savings) {
  // Version 1 listed comparisons.
  json all = {{"version", 2}, {"title", "generated data"}, {"description", description}};
  for (const demo::Saving& each : savings) {
    json sides = json::array();
    for (const demo::Side* side : {&each.shuffle, &each.ours})
      sides.push_back({{"name", side->name}, {"costs", side->costs}, {"points", side->points}});
    all["savings"].push_back({{"title", each.title},
                              {"description", each.description},
                              {"python", each.python},
                              {"unit", each.unit},
                              {"picture", each.picture},
                              {"x", each.x},
                              {"y", each.y},
                              {"sides", sides}});
  }
  return all.dump();
}

std::string HtmlPage(std::string_view results_json) {
  // Without a "<", no text of the user's can end the script element that holds it.
  const std::string inert = absl::StrReplaceAll(results_json, {{"<", "\\u003c"}});
  return absl::StrReplaceAll(kPage, {{"/*STYLE*/", kStyle},
                                     {"/*LICENSE*/", kChartLicense},
                                     {"/*RESULTS*/", inert},
                                     {"/*LIBRARY*/", kChartLibrary},
                                     {"/*SCRIPT*/", kScript}});
}

}  // namespace varibatch::report
