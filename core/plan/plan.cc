#include "core/plan/plan.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/data/signals.h"
#include "core/methods/table.h"
#include "core/plan/marginals.h"
#include "core/plan/quadrature.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

void Validate(const Dataset& dataset, const SamplerSpec& spec) {
  constexpr Index kLargestBatch = Index{1} << 23;
  if (spec.batch_size < 1 || spec.batch_size > dataset.rows()) {
    Fail(Reason::kInvalidRequest, "batch_size is ", spec.batch_size, " and the dataset has ",
         dataset.rows(), " rows; use a batch_size from 1 to ", dataset.rows());
  }
  if (dataset.rows() > Permutation::kLargestSize) {
    Fail(Reason::kLimitExceeded, "the dataset has ", dataset.rows(), " rows, above the limit of ",
         Permutation::kLargestSize, "; split it");
  }
  RequireRange("batch_size", spec.batch_size, 1, kLargestBatch);
  if (spec.marginal_draws) RequireRange("marginal_draws", *spec.marginal_draws, 1, 1'000'000'000);
  if (spec.signals && spec.method != Method::kHerdedEpochs) {
    Fail(Reason::kInvalidRequest, MethodName(spec.method), " takes no signals; use herded_epochs");
  }
  if (spec.signals && spec.signals->kept.rows != dataset.rows()) {
    Fail(Reason::kInvalidRequest, "the signals have ", spec.signals->kept.rows,
         " rows and the dataset has ", dataset.rows(), "; use signals of this dataset");
  }
  Kernel::Validate(dataset, spec.kernel, DefaultKernel(spec.method));
}

// As many steps as take a few milliseconds and fill a modest message.
Index SpanLength(double work, Index batch_size) {
  return std::max<Index>(
      1, std::min({static_cast<Index>(1.2e8 / work), 32768 / batch_size, Index{512}}));
}

}  // namespace

std::shared_ptr<const Plan> Plan::Prepare(const std::shared_ptr<const Dataset>& dataset,
                                          SamplerSpec spec, bool report_mmd, Job& job) {
  Validate(*dataset, spec);
  const std::shared_ptr<Plan> plan(new Plan);
  plan->dataset_ = dataset;
  plan->report_mmd_ = report_mmd;
  plan->target_ = std::make_shared<Target>(dataset, spec.target, job);
  const Target& target = *plan->target_;
  if (spec.batch_size > target.support_size()) {
    Fail(Reason::kInvalidRequest, "batch_size is ", spec.batch_size, " but the target gives only ",
         target.support_size(), " rows a positive weight; use a smaller batch");
  }

  const bool quadrature = spec.weights == Weighting::kQuadrature;
  const bool kernel_matters = spec.method != Method::kUniform || quadrature;
  std::unique_ptr<const Kernel> kernel;
  if (kernel_matters || report_mmd) {
    kernel = std::make_unique<Kernel>(dataset, spec.kernel, DefaultKernel(spec.method), job);
    spec.kernel = kernel->spec();
  }
  const SamplerSetup setup{spec, plan->approximation_, target, job};
  plan->sampler_ = MakeSampler(kernel.get(), setup);
  plan->work_ = plan->sampler_->work();
  job.RequireBatchWork(plan->work_, "use a smaller batch or the method stratified");
  if (quadrature || report_mmd) {
    plan->quadrature_ = std::make_shared<Quadrature>(*kernel, setup);
    plan->work_ += plan->quadrature_->work();
  }

  plan->sampler_key_ = absl::StrCat(
      target.key(), "/", kernel_matters ? kernel->key() : "", "/", MethodName(spec.method), ":",
      spec.batch_size, ":", ExactText(spec.radius.value_or(0)), ":", spec.pool.value_or(0), ":",
      spec.cells.value_or(0), ":", spec.signals ? spec.signals->id : "");
  plan->spec_ = std::move(spec);
  Index draws = 0;
  if (plan->spec_.weights == Weighting::kUnbiased) {
    const auto marginals = plan->FindMarginals(job);
    marginals->RequireEveryRow();
    marginals->Report(plan->approximation_);
    draws = marginals->draws;
    if (draws > 0) plan->spec_.marginal_draws = draws;
    if (!marginals->by_row.empty()) plan->marginals_ = marginals;
  }
  plan->id_ = HashText(absl::StrCat(plan->sampler_key_, "/", static_cast<int>(plan->spec_.weights),
                                    ":", draws, "/", plan->spec_.seed, "/v1"));
  return plan;
}

std::shared_ptr<const Marginals> Plan::FindMarginals(Job& job) const {
  const Index draws =
      spec_.marginal_draws.value_or(std::clamp<Index>(200 * steps_per_epoch(), 20'000, 500'000));
  return job.Share(absl::StrCat(sampler_key_, "/marginals:", draws), [&] {
    return Marginals::Of(*sampler_, *target_, spec_.batch_size, draws, job);
  });
}

StepRange Plan::SpanOf(Index step) const {
  const Index length = SpanLength(work_, spec_.batch_size);
  const Index first = step - step % length;
  return sampler_->PoolOf(step).value_or(StepRange{first, first + length});
}

StepRange Plan::LeastSpanOf(Index step) const {
  return sampler_->PoolOf(step).value_or(StepRange{step, step + 1});
}

Batches Plan::DrawRows(StepRange steps) const {
  const Random sequence(spec_.seed);
  Batches batches(steps, spec_.batch_size);
  if (!sampler_->PoolOf(steps.first)) {
    sampler_->Draw(sequence, batches);
    return batches;
  }
  for (Index step = steps.first; step < steps.last;) {
    Batches pool(SpanOf(step), spec_.batch_size);
    sampler_->Draw(sequence, pool);
    for (; step < std::min(steps.last, pool.steps.last); ++step) {
      std::ranges::copy(pool.Rows(step), batches.Rows(step).begin());
      batches.filled[step - steps.first] = pool.filled[step - pool.steps.first];
    }
  }
  return batches;
}

Batches Plan::Draw(StepRange steps) const {
  Batches batches = DrawRows(steps);
  if (marginals_) {
    batches.weights.reserve(batches.indices.size());
    for (const Index row : batches.indices)
      batches.weights.push_back(marginals_->UnbiasedWeight(row));
  }
  if (!quadrature_) return batches;
  const bool weighs = spec_.weights == Weighting::kQuadrature;
  if (weighs) batches.weights.resize(batches.indices.size());
  for (Index step = steps.first; step < steps.last; ++step) {
    const double mmd = weighs ? quadrature_->Weigh(batches.Rows(step), batches.Weights(step))
                              : quadrature_->Mmd(batches.Rows(step));
    if (report_mmd_) batches.mmd.push_back(mmd);
  }
  return batches;
}

}  // namespace varibatch
