#include <algorithm>
#include <cmath>

#include "client/cli/commands.h"
#include "client/cli/interruption.h"
#include "client/cli/local_server.h"
#include "client/cli/messages.h"
#include "client/cli/served_dataset.h"
#include "client/cli/terminal.h"
#include "client/cli/training_setup.h"
#include "client/reference/compare/contest.h"
#include "client/reference/report/report.h"
#include "core/base/error.h"

namespace varibatch::cli {
namespace {

bool IsImbalanced(const Labels& labels) {
  return !labels.empty() && std::ranges::max(labels.sizes) >= 3 * std::ranges::min(labels.sizes);
}

// Word counts are whole, never negative, and mostly zero; pixels are whole but fuller.
bool LooksLikeCounts(const Dataset& data) {
  const std::vector<Index> rows = train::SomeRows(data, 1000);
  std::vector<train::Entry> entries;
  Index nonzeros = 0;
  for (const Index row : rows) {
    train::ReadNonzeros(data, row, entries);
    nonzeros += std::ssize(entries);
    for (const train::Entry& entry : entries) {
      if (entry.value < 0 || entry.value != std::floor(entry.value)) return false;
    }
  }
  return 4 * nonzeros < std::ssize(rows) * data.source_columns();
}

std::string DefaultModel(const Dataset& data) {
  if (!data.labels.empty()) return "softmax";
  return LooksLikeCounts(data) ? "lda" : "kmeans";
}

std::string DefaultMetric(const std::string& model, const train::Task& task) {
  const std::string rows = task.test == nullptr ? "train" : "test";
  if (model == "lda") return rows + "_perplexity";
  const bool balanced = model != "kmeans" && rows == "test" && IsImbalanced(task.train->labels);
  return rows + (balanced ? "_balanced_accuracy" : "_loss");
}

std::vector<std::string> DefaultMethods(const Labels& labels, bool feedback_applies) {
  if (labels.empty()) {
    return {"herded_epochs", "herded_epochs --target flat", "poisson_disk", "kdpp"};
  }
  std::vector<std::string> methods = {"herded_epochs"};
  if (IsImbalanced(labels)) {
    methods.emplace_back("herded_epochs --target balanced");
  } else {
    methods.emplace_back(feedback_applies ? "herded_epochs --feedback" : "stratified");
    if (feedback_applies) methods.emplace_back("herded_epochs --focus");
  }
  methods.insert(methods.end(),
                 {"poisson_disk --center --label-weight 0.5", "kdpp --center --label-weight 0.5"});
  return methods;
}

void EnterMethods(compare::Contest& contest, const CompareFlags& flags,
                  const train::ModelOptions& model, const Labels& labels, Index batch_size,
                  Index steps) {
  std::vector<std::string> names = {"uniform"};
  // With classes of one size, the reshuffle is balanced already.
  if (!labels.empty() && std::ranges::min(labels.sizes) < std::ranges::max(labels.sizes)) {
    names.emplace_back("uniform --target balanced");
  }
  const bool feedback_applies = model.classifies() && steps * batch_size > labels.classes.size();
  const size_t baselines = names.size();
  for (const std::string& name :
       flags.methods.empty() ? DefaultMethods(labels, feedback_applies) : flags.methods) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  for (size_t i = 0; i < names.size(); ++i) {
    SamplerFlags method = ParseMethod(names[i]);
    method.batch_size = method.batch_size.value_or(batch_size);
    const bool feedback = NeedsFeedback(method, model);
    try {
      contest.Enter(names[i], ToSpec(method), feedback, i < baselines);
    } catch (const client::Error& error) {
      const std::string message = names[i] + ": " + error.what();
      const bool optional = i >= baselines && flags.methods.empty();
      if (!optional) throw client::Error(error.code(), message, error.reason());
      Note("left out " + message);
    }
  }
}

compare::Comparison RunContest(std::optional<client::Options> options, const CompareFlags& flags,
                               const TrainingFlags& training, const train::Task& task) {
  const Index batch_size = flags.batch_size.value_or(DefaultBatchSize(task));
  RequireRange("--batch-size", batch_size, 1, task.train->rows() - 1);
  const train::OptimizerOptions optimizer = ToOptimizer(training, task.train->rows(), batch_size);
  std::optional<LocalServer> server;
  if (!options) options = {.server = server.emplace().address(), .retry_timeout = {}};
  const client::Client client(*options);
  const ServedDataset dataset(client, *task.train, training.dataset);
  compare::Contest contest(
      client, task,
      {.dataset = dataset.name(),
       .model = training.model,
       .optimizer = optimizer,
       .metric = flags.metric.empty() ? DefaultMetric(training.model.kind, task) : flags.metric,
       .first_seed = flags.seed,
       .seeds = flags.seeds,
       .on_progress = [](std::string_view stage, double fraction) {
         ThrowIfInterrupted();
         ShowProgress(stage, fraction);
       }});
  EnterMethods(contest, flags, training.model, task.train->labels, batch_size, optimizer.steps);
  return std::move(contest).Finish();
}

}  // namespace

void Compare(std::optional<client::Options> options, const CompareFlags& flags) {
  TrainingFlags training = flags.training;
  CheckModel(training.model);
  RequireRange("--seeds", flags.seeds, 2, 1000);
  CheckWritable(flags.report_file);
  if (!flags.results_file.empty()) CheckWritable(flags.results_file);
  const train::Task task = ReadTask(training, 0.2);
  if (training.model.kind.empty()) training.model.kind = DefaultModel(*task.train);
  const std::vector<std::string> vocabulary =
      ReadVocabulary(training, task.train->source_columns());

  const compare::Comparison comparison = RunContest(std::move(options), flags, training, task);
  const compare::Verdict verdict = Judge(comparison);
  Print(absl::StrCat(comparison.model, ", ", comparison.steps, " steps of ",
                     comparison.methods[0].batch_size, " rows, ", flags.seeds, " seeds"));
  PrintTable(verdict.table);
  Print("");
  Print(verdict.recommendation);

  const std::string results = report::ResultsJson(
      {training.source.features.filename().string(), task, vocabulary}, comparison, verdict);
  if (!flags.results_file.empty()) WriteText(flags.results_file, results);
  WriteText(flags.report_file, report::HtmlPage(results));
  Print("Report: " + flags.report_file);
}

}  // namespace varibatch::cli
