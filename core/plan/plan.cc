#include "core/plan/plan.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/data/signals.h"
#include "core/plan/marginals.h"
#include "core/plan/method.h"
#include "core/plan/plan_id.h"
#include "core/plan/quadrature.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

constexpr Option<Index> kMarginalDraws{
    .name = "marginal_draws", .lowest = 1, .highest = 1'000'000'000, .in_plan_id = false};

std::vector<AnyOption> OptionsOf(const Method& method) {
  std::vector<AnyOption> options = {kMarginalDraws};
  options.insert(options.end(), method.options.begin(), method.options.end());
  return options;
}

void RefuseWhatTheMethodLacks(const SamplerSpec& spec) {
  const Method& method = *spec.method;
  if (spec.revision < 1 || spec.revision > method.newest_revision) {
    Fail(Reason::kInvalidRequest, "revision is ", spec.revision, ", and this server's newest of ",
         method.name, " is ", method.newest_revision,
         "; use one from 1 to that, or upgrade the server");
  }
  if (spec.signals && !method.takes_signals) {
    Fail(Reason::kInvalidRequest, method.name, " takes no signals; use herded_epochs");
  }
}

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
  RefuseWhatTheMethodLacks(spec);
  if (spec.signals && spec.signals->kept.rows != dataset.rows()) {
    Fail(Reason::kInvalidRequest, "the signals have ", spec.signals->kept.rows,
         " rows and the dataset has ", dataset.rows(), "; use signals of this dataset");
  }
  Kernel::Validate(dataset, spec.kernel, spec.method->default_kernel);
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
  const std::vector<AnyOption> declared = OptionsOf(*spec.method);
  spec.options.Resolve(spec.method->name, declared);
  const std::shared_ptr<Plan> plan(new Plan);
  plan->dataset_ = dataset;
  plan->report_mmd_ = report_mmd;
  plan->target_ = std::make_shared<Target>(dataset, spec.target, job);
  const Target& target = *plan->target_;
  if (spec.target.kind != TargetKind::kData && !spec.method->takes_target) {
    Fail(Reason::kInvalidRequest, spec.method->name,
         " represents no distribution, so it takes no target; leave the target out, or use kdpp "
         "or herding");
  }
  if (spec.batch_size > target.support_size()) {
    Fail(Reason::kInvalidRequest, "batch_size is ", spec.batch_size, " but the target gives only ",
         target.support_size(), " rows a positive weight; use a smaller batch");
  }
  plan->schedule_ = {dataset->rows(), spec.batch_size};

  const bool quadrature = spec.weights == Weighting::kQuadrature;
  const bool kernel_matters = spec.method->uses_kernel || quadrature;
  std::unique_ptr<const Kernel> kernel;
  if (kernel_matters || report_mmd) {
    kernel = std::make_unique<Kernel>(dataset, spec.kernel, spec.method->default_kernel, job);
    spec.kernel = kernel->spec();
  }
  const SamplerSetup setup{spec, plan->approximation_, target, plan->schedule_, kernel.get(), job};
  plan->sampler_ = spec.method->make(setup);
  plan->work_ = plan->sampler_->work();
  job.RequireBatchWork(plan->work_, "use a smaller batch or the method stratified");
  if (quadrature || report_mmd) {
    plan->quadrature_ = std::make_shared<Quadrature>(*kernel, setup);
    plan->work_ += plan->quadrature_->work();
  }

  plan->sampler_key_ =
      SamplerKey(spec, declared, target.key(), kernel_matters ? kernel->key() : "");
  plan->spec_ = std::move(spec);
  Index draws = 0;
  if (plan->spec_.weights == Weighting::kUnbiased) {
    const auto marginals = plan->FindMarginals(job);
    marginals->RequireEveryRow();
    marginals->Report(plan->approximation_);
    draws = marginals->draws;
    if (draws > 0) plan->spec_.options.Set(kMarginalDraws, draws);
    if (!marginals->by_row.empty()) plan->marginals_ = marginals;
  }
  plan->id_ = PlanId(plan->spec_, plan->sampler_key_, draws);
  plan->rounds_ = std::make_unique<Rounds>(plan->id_);
  return plan;
}

std::shared_ptr<const Marginals> Plan::FindMarginals(Job& job) const {
  const Index draws =
      spec_.options.Find(kMarginalDraws)
          .value_or(std::clamp<Index>(200 * schedule_.steps_per_epoch(), 20'000, 500'000));
  return job.Share(absl::StrCat(sampler_key_, "/marginals:", draws), [&] {
    return Marginals::Of(*sampler_, sampler_key_, *target_, spec_.batch_size, draws, job);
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

Batches Plan::DrawRows(StepRange steps, const DrawContext& context) const {
  Batches batches(steps, spec_.batch_size);
  if (!sampler_->PoolOf(steps.first)) {
    sampler_->Draw(context, batches);
    return batches;
  }
  for (Index step = steps.first; step < steps.last;) {
    Batches pool(SpanOf(step), spec_.batch_size);
    sampler_->Draw(context, pool);
    for (; step < std::min(steps.last, pool.steps.last); ++step) {
      std::ranges::copy(pool.Rows(step), batches.Rows(step).begin());
      batches.filled[step - steps.first] = pool.filled[step - pool.steps.first];
    }
  }
  return batches;
}

Batches Plan::Draw(StepRange steps, const CancellationCheck& check) const {
  const DrawContext context(Random(spec_.seed), *rounds_, check);
  Batches batches = DrawRows(steps, context);
  if (marginals_) {
    batches.weights.reserve(batches.indices.size());
    for (const Index row : batches.indices)
      batches.weights.push_back(marginals_->UnbiasedWeight(row));
  }
  if (!quadrature_) return batches;
  const bool weighs = spec_.weights == Weighting::kQuadrature;
  if (weighs) batches.weights.resize(batches.indices.size());
  for (Index step = steps.first; step < steps.last; ++step) {
    context.ThrowIfCancelled();
    const double mmd = weighs ? quadrature_->Weigh(batches.Rows(step), batches.Weights(step))
                              : quadrature_->Mmd(batches.Rows(step));
    if (report_mmd_) batches.mmd.push_back(mmd);
  }
  return batches;
}

}  // namespace varibatch
