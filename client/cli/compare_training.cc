#include <algorithm>

#include "client/cli/comparing.h"
#include "client/cli/messages.h"
#include "client/cli/served_dataset.h"
#include "client/cli/training_setup.h"
#include "client/reference/compare/contest.h"
#include "core/base/error.h"

namespace varibatch::cli {
namespace {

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

}  // namespace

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

}  // namespace varibatch::cli
