#include "client/cli/comparing.h"

#include <algorithm>

#include "client/cli/interruption.h"
#include "client/cli/messages.h"
#include "client/cli/served_dataset.h"
#include "client/cli/terminal.h"
#include "client/cli/training_setup.h"
#include "client/reference/compare/contest.h"
#include "client/reference/compare/lengths.h"
#include "client/reference/compare/wording.h"
#include "client/reference/report/python_lines.h"
#include "core/base/error.h"

namespace varibatch::cli {
namespace {

constexpr Index kUsualStepRows = 64;
constexpr Index kUsualPartRows = 8;

void ShowStage(std::string_view stage, double fraction) {
  ThrowIfInterrupted();
  ShowProgress(stage, fraction);
}

bool IsImbalanced(const Labels& labels) {
  return !labels.empty() && std::ranges::max(labels.sizes) >= 3 * std::ranges::min(labels.sizes);
}

std::string DefaultMetric(const train::ModelOptions& model, const train::Task& task) {
  const std::string rows = task.test == nullptr ? "train" : "test";
  if (model.kind == "lda") return rows + "_perplexity";
  if (model.matches_pairs()) return rows + "_recall";
  const bool balanced = model.classifies() && rows == "test" && IsImbalanced(task.train->labels);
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

void EnterMethods(compare::Contest& contest, const CompareFlags& flags, const Labels& labels,
                  Index batch_size, Index steps) {
  const train::ModelOptions& model = flags.training.model;
  std::vector<std::string> names = {"uniform"};
  // With classes of one size, the reshuffle is balanced already.
  if (!labels.empty() && std::ranges::min(labels.sizes) < std::ranges::max(labels.sizes)) {
    names.emplace_back("uniform --target balanced");
  }
  const size_t baselines = names.size();
  std::vector<std::string> wanted = flags.methods;
  if (wanted.empty() && model.matches_pairs()) wanted = {"neighbors", "neighbors --hard-core 0"};
  if (wanted.empty()) {
    wanted =
        DefaultMethods(labels, model.classifies() && steps * batch_size > labels.classes.size());
  }
  for (const std::string& name : wanted) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  for (size_t i = 0; i < names.size(); ++i) {
    SamplerFlags method = ParseMethod(names[i]);
    method.batch_size = method.batch_size.value_or(batch_size);
    const bool feedback = NeedsFeedback(method, model);
    try {
      contest.Enter({names[i], i < baselines, ToSpec(method), feedback});
    } catch (const client::Error& error) {
      const std::string message = names[i] + ": " + error.what();
      const bool optional = i >= baselines && flags.methods.empty();
      if (!optional) throw client::Error(error.code(), message, error.reason());
      Note("left out " + message);
    }
  }
}

compare::Comparison CompareTraining(const client::Client& client, const train::Task& task,
                                    const CompareFlags& flags) {
  const TrainingFlags& training = flags.training;
  const Index batch_size = flags.batch_size.value_or(DefaultBatchSize(task));
  RequireRange("--batch-size", batch_size, 1, task.train->rows() - 1);
  const train::OptimizerOptions optimizer = ToOptimizer(training, task.train->rows(), batch_size);
  const ServedDataset dataset(client, task, training.dataset);
  compare::Contest contest(
      client, task,
      {.rows = dataset.rows(),
       .model = training.model,
       .optimizer = optimizer,
       .metric = flags.metric.empty() ? DefaultMetric(training.model, task) : flags.metric,
       .first_seed = flags.seed,
       .seeds = flags.seeds,
       .on_progress = ShowStage});
  EnterMethods(contest, flags, task.train->labels, batch_size, optimizer.steps);
  return std::move(contest).Finish();
}

Buffer<Index> LengthsIn(const Attribute& column) {
  if (column.type != AttributeType::kInteger || column.integers[0] < 1 ||
      std::ranges::max(column.integers) > INT32_MAX) {
    Fail(Reason::kInvalidData, "the column '", column.name, "' is not lengths; give --length a ",
         "column with each row's number of tokens, a whole number from 1 to ", INT32_MAX);
  }
  Buffer<Index> lengths(column.rows());
  std::ranges::transform(column.codes, lengths.data(),
                         [&](int32_t code) { return column.integers[code]; });
  return lengths;
}

Index PartsOfStep(const CompareFlags& flags, Index batch_size) {
  RequireRange("--world-size", flags.world_size, 1, 1024);
  const Index rank_rows = batch_size / flags.world_size;
  Index parts = flags.micro_batches.value_or(std::max<Index>(1, rank_rows / kUsualPartRows));
  while (!flags.micro_batches && rank_rows % parts != 0) --parts;
  RequireRange("--micro-batches", parts, 1, batch_size);
  if (batch_size % (parts * flags.world_size) != 0) {
    Fail(Reason::kInvalidRequest, "--batch-size ", batch_size, " cannot be cut equally for ",
         flags.world_size, " ranks and ", parts, " micro-batches; give a multiple of ",
         parts * flags.world_size);
  }
  return parts;
}

compare::Comparison ComparePadding(const client::Client& client, const train::Task& task,
                                   const CompareFlags& flags) {
  const Dataset& data = *task.train;
  // The flag may be a position or a pattern, and then it is not the attribute's name.
  const Attribute& column = data.attributes.size() == 1
                                ? data.attributes[0]
                                : data.FindAttribute("--length", flags.length);
  const Buffer<Index> lengths = LengthsIn(column);
  const Index batch_size = flags.batch_size.value_or(kUsualStepRows);
  const Index steps = ToOptimizer(flags.training, data.rows(), batch_size).steps;
  RequireRange("--steps", steps, 2, 1'000'000);
  const Index parts = PartsOfStep(flags, batch_size);
  // The best cuts get no more memory than the reshuffle must be ready for.
  const Index max_tokens = std::ranges::max(lengths) * (batch_size / flags.world_size / parts);
  std::vector<std::string> names = flags.methods;
  if (names.empty()) {
    names = {"herded_epochs",
             absl::StrCat("herded_epochs --micro-batches ", parts, " --max-tokens ", max_tokens)};
  }
  std::vector<compare::MethodResult> methods = {{"uniform", true}};
  methods[0].spec.mutable_uniform();
  for (const std::string& name : names) {
    const SamplerFlags method = ParseMethod(name);
    v1::SamplerSpec spec = ToSpec(method);
    std::string shown = name;
    if (spec.length().empty()) {
      spec.set_length(column.name);
      shown += " --length " + column.name;
    }
    methods.push_back({shown, false, spec, NeedsFeedback(method, {})});
  }
  for (compare::MethodResult& method : methods) {
    v1::SamplerSpec& spec = method.spec;
    if (spec.batch_size() == 0) spec.set_batch_size(batch_size);
    if (!spec.has_micro_batches() && !spec.has_max_tokens()) spec.set_micro_batches(parts);
  }
  const ServedDataset dataset(client, task, flags.training.dataset);
  return compare::CompareLengths(
      client, lengths, std::move(methods),
      {dataset.rows(), steps, flags.world_size, flags.seed, flags.seeds, ShowStage});
}

}  // namespace

std::string CompareOn(const client::Client& client, const report::Subject& subject,
                      const CompareFlags& flags) {
  const compare::Comparison comparison = flags.length.empty()
                                             ? CompareTraining(client, subject.task, flags)
                                             : ComparePadding(client, subject.task, flags);
  const compare::Verdict verdict = Judge(comparison);
  Print(Setting(comparison));
  PrintTable(verdict.table);
  Print("");
  PrintParagraph(verdict.recommendation);
  const auto lines = report::PythonLines(comparison, *verdict.choice, subject.name);
  if (!lines.empty()) Print("");
  for (const std::string& line : lines) Print(line);
  Print("");
  return ResultsJson(subject, comparison, verdict);
}

ReportFiles::ReportFiles(std::string page, std::string results)
    : page_(std::move(page)), results_(std::move(results)) {
  CheckWritable(page_);
  if (!results_.empty()) CheckWritable(results_);
}

void ReportFiles::Write(const std::string& results_json) const {
  if (!results_.empty()) WriteText(results_, results_json);
  WriteText(page_, report::HtmlPage(results_json));
  Print("Report: " + page_);
}

}  // namespace varibatch::cli
