#include "core/stats/inspect.h"

#include <numeric>

#include "core/base/error.h"
#include "core/estimate/marginals.h"
#include "core/methods/table.h"
#include "core/stats/nearest_distance.h"

namespace varibatch {
namespace {

// The first `count` steps, without their weights.
Batches DrawSteps(const PreparedPlan& plan, Index count, Computation& computation) {
  std::vector<StepRange> spans;
  for (Index step = 0; step < count; step = spans.back().last) {
    spans.push_back({step, std::min(count, plan.SpanOf(step).last)});
  }
  Batches all({0, count}, plan.spec().batch_size);
  all.mmd.resize(count);
  computation.ParallelFor("drawing batches", std::ssize(spans), 1, [&](Index span, Index /*last*/) {
    const Batches some = plan.Draw(spans[span], [&] { computation.ThrowIfCancelled(); });
    std::ranges::copy(some.indices, all.Rows(some.steps.first).data());
    std::ranges::copy(some.filled, &all.filled[some.steps.first]);
    std::ranges::copy(some.mmd, &all.mmd[some.steps.first]);
  });
  return all;
}

template <typename T>
double Mean(const std::vector<T>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

SamplerSpec UniformBeside(const SamplerSpec& spec, const PreparedPlan& plan) {
  SamplerSpec uniform;
  uniform.method = &FindMethod("uniform");
  uniform.batch_size = spec.batch_size;
  uniform.seed = spec.seed;
  if (plan.dataset().has_features()) uniform.kernel = plan.spec().kernel;
  uniform.target = spec.target;
  uniform.rows = spec.rows;
  if (const auto sources = spec.options.Find(kMixBy)) uniform.options.Set(kMixBy, *sources);
  if (const auto shares = spec.options.Find(kMix)) uniform.options.Set(kMix, *shares);
  if (const auto unit = spec.options.Find(kMixUnit)) uniform.options.Set(kMixUnit, *unit);
  uniform.mix_changes = spec.mix_changes;
  return uniform;
}

}  // namespace

Inspection Inspect(const std::shared_ptr<const Dataset>& dataset, const SamplerSpec& spec,
                   std::optional<Index> batches, Computation& computation) {
  constexpr Index kMostIndices = Index{1} << 24;
  const Index count = batches.value_or(200);
  RequireRange("batches", count, 1,
               kMostIndices / std::clamp<Index>(spec.batch_size, 1, kMostIndices));
  Inspection inspection;
  inspection.plan =
      PreparedPlan::Of(dataset, spec, {.report_mmd = dataset->has_features()}, computation);
  const PreparedPlan& plan = *inspection.plan;
  computation.RequireWork(plan.work() * count, "inspect fewer batches");

  const auto marginals = plan.FindMarginals(computation);
  inspection.approximation = plan.approximation();
  marginals->Report(inspection.approximation);
  inspection.marginals = Buffer<double>(dataset->rows());
  inspection.class_shares.resize(dataset->labels.class_count());
  for (Index row = 0; row < dataset->rows(); ++row) {
    inspection.marginals[row] = marginals->Probability(row);
    if (dataset->labels.empty()) continue;
    inspection.class_shares[dataset->ClassOf(row)] += inspection.marginals[row] / spec.batch_size;
  }

  const Batches drawn = DrawSteps(plan, count, computation);
  inspection.mean_filled = Mean(drawn.filled);
  const bool has_features = dataset->has_features();
  if (!has_features && !spec.signals) return inspection;
  const Batches shuffled = DrawSteps(*PreparedPlan::Of(dataset, UniformBeside(spec, plan),
                                                       {.report_mmd = has_features}, computation),
                                     count, computation);
  inspection.nearest_distance = MeanNearestDistance(dataset, plan.spec(), drawn, computation);
  inspection.uniform_nearest_distance =
      MeanNearestDistance(dataset, plan.spec(), shuffled, computation);
  if (!has_features) return inspection;
  inspection.mean_mmd = Mean(drawn.mmd);
  inspection.uniform_mean_mmd = Mean(shuffled.mmd);
  inspection.pair_correlation = PairCorrelation(
      Kernel(dataset, plan.spec().kernel, KernelType::kRbf, computation), drawn, computation);
  return inspection;
}

}  // namespace varibatch
