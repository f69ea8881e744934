#include "client/reference/compare/contest.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "absl/strings/str_join.h"
#include "client/reference/compare/gradient_probe.h"
#include "client/reference/compare/tuning.h"
#include "core/base/error.h"

namespace varibatch::compare {
namespace {

constexpr Index kCheckpoints = 10;
constexpr Index kProbedBatches = 200;
constexpr Index kTopWords = 10;
// Relative to the untrained model's.
constexpr double kDivergedLoss = 1.25;

using Clock = std::chrono::steady_clock;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

train::Metrics EvaluateAt(train::Model& model, const Buffer<float>& parameters) {
  std::ranges::copy(parameters, model.parameters().begin());
  return model.Evaluate();
}

client::ProgressCallback PassOn(const ShowStage& show) {
  return [show](const v1::Progress& progress) { show(progress.stage(), progress.fraction()); };
}

}  // namespace

void Prepare(const client::Client& client, const train::ServedRows& rows,
             const ShowStage& on_progress, MethodResult& method) {
  v1::StreamBatchesRequest request = rows.Request(method.spec);
  request.set_count(0);
  const Clock::time_point start = Clock::now();
  method.plan_id = client.Batches(request, PassOn(on_progress)).plan().plan_id();
  method.preparation_seconds = SecondsSince(start);
}

Contest::Contest(const client::Client& client, const train::Task& task, ContestOptions options)
    : client_(client),
      task_(task),
      options_(std::move(options)),
      judge_(MakeModel(task, options_.model, 0)),
      untrained_(judge_->Evaluate()),
      comparison_{options_.model.kind, options_.metric, options_.optimizer.steps} {
  if (untrained_.contains(options_.metric)) return;
  Fail(Reason::kInvalidRequest, "this run has no metric '", options_.metric, "'; choose one of ",
       absl::StrJoin(untrained_, ", ", [](std::string* out, const auto& m) { *out += m.first; }));
}

train::Sampling Contest::SamplingOf(size_t method, uint64_t seed) const {
  const MethodResult& result = comparison_.methods[method];
  train::Sampling sampling{options_.rows, result.spec, result.feedback,
                           PassOn(options_.on_progress)};
  sampling.spec.set_seed(seed);
  return sampling;
}

void Contest::Enter(MethodResult method) {
  Prepare(client_, options_.rows, options_.on_progress, method);
  comparison_.methods.push_back(std::move(method));
}

std::vector<Contest::Parameters> Contest::Train(size_t method, uint64_t seed, double rate,
                                                Run& run) {
  MethodResult& result = comparison_.methods[method];
  const auto model = MakeModel(task_, options_.model, seed);
  train::OptimizerOptions settings = options_.optimizer;
  settings.learning_rate = rate;
  // Evaluation waits until the end: the server would sample ahead meanwhile, hiding its cost.
  std::vector<Parameters> path;
  const auto checkpoint = [&](Index step, double seconds) {
    run.curve.push_back({step, seconds, {}});
    path.push_back(Parameters::CopyOf(model->parameters()));
  };
  checkpoint(0, 0);
  const Clock::time_point start = Clock::now();
  const auto after_step = [&](const v1::Batch& batch, const v1::Plan&) {
    for (const Index row : batch.indices()) ++result.draws[row];
    result.filled += batch.filled();
    const Index step = batch.step() + 1;
    if (train::EndsPart(step, settings.steps, kCheckpoints)) checkpoint(step, SecondsSince(start));
    options_.on_progress(stage_, static_cast<double>(step) / static_cast<double>(settings.steps));
  };
  Descend(client_, SamplingOf(method, seed), *model, settings, after_step);
  run.topics = model->TopWords(kTopWords);
  return path;
}

double Contest::Tune(size_t method, double first_guess) {
  MethodResult& result = comparison_.methods[method];
  result.draws.resize(task_.train->rows());
  const auto score = [&](double rate, int trial) -> double {
    stage_ = absl::StrCat(result.name, ": trying learning rate ", rate);
    Run run;
    // Seeds of its own, so that luck in tuning does not carry into the results.
    const auto path = Train(method, options_.first_seed + options_.seeds + trial, rate, run);
    const train::Metrics metrics = EvaluateAt(*judge_, path.back());
    // Accuracy ignores the logits' scale, so it can look well in a run whose loss has blown up.
    if (options_.metric.ends_with("accuracy") &&
        metrics.at("train_loss") > kDivergedLoss * untrained_.at("train_loss")) {
      return NAN;
    }
    return Direction(options_.metric) * metrics.at(options_.metric);
  };
  return BestRate(first_guess, options_.model.kind == "lda" ? 1 : INFINITY, score);
}

void Contest::RunSeeds(size_t method) {
  MethodResult& result = comparison_.methods[method];
  std::ranges::fill(result.draws, 0);
  result.filled = 0;
  for (Index i = 0; i < options_.seeds; ++i) {
    stage_ = absl::StrCat(result.name, ": run ", i + 1, " of ", options_.seeds);
    Run& run = result.runs.emplace_back();
    std::vector<Parameters> path =
        Train(method, options_.first_seed + i, result.learning_rate, run);
    for (size_t at = 0; at < path.size(); ++at) {
      run.curve[at].metrics = EvaluateAt(*judge_, path[at]);
    }
    if (method == 0 && i == 0) reshuffle_path_ = std::move(path);
  }
}

std::string Contest::SignalsBefore(size_t checkpoint, Index batch_size) {
  const std::vector<Checkpoint>& curve = comparison_.methods[0].runs[0].curve;
  const Index epoch_ago = curve[checkpoint].step - CeilDiv(task_.train->rows(), batch_size);
  if (epoch_ago < 0) return "";
  // Never the checkpoint itself: fresh signals would flatter feedback.
  const auto nearest = std::ranges::min_element(
      curve.begin(), curve.begin() + static_cast<Index>(checkpoint), {},
      [&](const Checkpoint& earlier) { return std::abs(earlier.step - epoch_ago); });
  std::ranges::copy(reshuffle_path_[nearest - curve.begin()], judge_->parameters().begin());
  const Matrix signals = options_.rows.Spread(
      AllSignals(*judge_, task_.train->rows(), task_.train->labels.class_count()));
  return client_.UploadSignals(options_.rows.dataset, signals.columns, signals.values);
}

void Contest::MeasureGradients(size_t checkpoint) {
  const MethodResult& reshuffle = comparison_.methods[0];
  const Index step = reshuffle.runs[0].curve[checkpoint].step;
  std::vector<v1::StreamBatchesRequest> requests;
  for (size_t method = 0; method < comparison_.methods.size(); ++method) {
    const train::Sampling sampling = SamplingOf(method, options_.first_seed + 1);
    auto& request = requests.emplace_back(options_.rows.Request(sampling.spec));
    request.set_count(kProbedBatches);
    if (!sampling.feedback) continue;
    request.mutable_spec()->set_signals(SignalsBefore(checkpoint, request.spec().batch_size()));
  }
  std::ranges::copy(reshuffle_path_[checkpoint], judge_->parameters().begin());
  GradientProbe probe(*judge_, task_.train->rows());
  for (size_t method = 0; method < requests.size(); ++method) {
    options_.on_progress(absl::StrCat("gradient error at step ", step),
                         static_cast<double>(method) / static_cast<double>(requests.size()));
    client::BatchStream stream = client_.Batches(requests[method]);
    while (const v1::Batch* served = stream.Next()) {
      const v1::Batch batch = options_.rows.Renumbered(*served);
      probe.Add({batch.indices(), batch.weights()});
    }
    std::vector<GradientError>& errors = comparison_.methods[method].gradient_errors;
    errors.push_back(probe.Take(step));
    errors.back().equivalent_batch_size =
        EquivalentBatchSize(errors.back().total / reshuffle.gradient_errors.back().total,
                            reshuffle.spec.batch_size(), task_.train->rows());
  }
}

Comparison Contest::Finish() && {
  for (size_t method = 0; method < comparison_.methods.size(); ++method) {
    comparison_.methods[method].learning_rate =
        Tune(method,
             method == 0 ? options_.optimizer.learning_rate : comparison_.methods[0].learning_rate);
    RunSeeds(method);
  }
  // With in-batch negatives the loss is no mean over rows, so there is no full gradient to miss.
  if (options_.model.matches_pairs()) return std::move(comparison_);
  for (const size_t at : {size_t{0}, size_t{1}, reshuffle_path_.size() - 1}) MeasureGradients(at);
  return std::move(comparison_);
}

}  // namespace varibatch::compare
