#include "core/plan/plan.h"

#include <algorithm>

#include "core/plan/distinct_rows.h"
#include "core/plan/marginals.h"
#include "core/plan/method.h"
#include "core/plan/parts.h"
#include "core/plan/plan_id.h"
#include "core/plan/quadrature.h"
#include "core/steps/lengths.h"

namespace varibatch {
namespace {

constexpr Index kMostDraws = 1'000'000'000;
constexpr Option<Index> kMarginalDraws{
    .name = "marginal_draws", .lowest = 1, .highest = kMostDraws, .in_plan_id = false};

// As many steps as take a few milliseconds and fill a modest message.
Index SpanLength(double work, Index batch_size) {
  return std::max<Index>(
      1, std::min({static_cast<Index>(1.2e8 / work), 32768 / batch_size, Index{512}}));
}

}  // namespace

std::shared_ptr<const Plan> Plan::Prepare(const std::shared_ptr<const Dataset>& dataset,
                                          SamplerSpec spec, bool report_mmd, Job& job,
                                          std::optional<Index> world_size) {
  const std::shared_ptr<Plan> plan(new Plan);
  plan->spec_ = std::move(spec);
  plan->report_mmd_ = report_mmd;
  const Method& method = *plan->spec_.method;
  const bool measures = report_mmd || plan->spec_.weights == Weighting::kQuadrature;
  const Preparation& prepared = plan->prepared_.emplace(
      dataset, plan->spec_,
      std::vector<AnyOption>{kMarginalDraws, kDistinct, kLength, kMicroBatches, kMaxTokens},
      measures, job);
  const SamplerSetup setup = prepared.SetupFor(plan->spec_, plan->approximation_, job);
  CheckLengths(setup);
  plan->sampler_ = method.make(setup);
  if (!prepared.scope.distinct.empty() && !method.keeps_distinct) {
    plan->sampler_ = WithDistinctValues(plan->sampler_, setup);
  }
  plan->work_ = plan->sampler_->work();
  job.RequireBatchWork(plan->work_, "use a smaller batch or the method stratified");
  if (world_size) plan->micro_batches_ = PlanParts(*plan->sampler_, setup, *world_size);
  if (measures) {
    plan->quadrature_ = std::make_shared<Quadrature>(setup.kernel(), setup);
    plan->work_ += plan->quadrature_->work();
  }
  plan->Identify(job);
  plan->rounds_ =
      std::make_unique<Rounds>(plan->id_, plan->sampler_->round_bytes(),
                               world_size > 1 ? Rounds::Reader::kRank : Rounds::Reader::kAlone);
  return plan;
}

// The id depends on how the weights were estimated, so they are found here.
void Plan::Identify(Job& job) {
  sampler_key_ = SamplerKey(spec_, *prepared_);
  Index draws = 0;
  if (spec_.weights == Weighting::kUnbiased) {
    const auto marginals = FindMarginals(job);
    marginals->RequireEveryRow();
    if (spec_.revision > 1) marginals->RequireLittleBias();
    if (marginals->biased()) {
      warnings_.push_back(marginals->DescribeBias() +
                          "; this run keeps its weights, so for a new one use the newest revision");
    }
    marginals->Report(approximation_);
    draws = marginals->draws;
    if (draws > 0) spec_.options.Set(kMarginalDraws, draws);
    if (!marginals->by_row.empty()) marginals_ = marginals;
  }
  id_ = PlanId(spec_, sampler_key_, draws);
}

std::shared_ptr<const Marginals> Plan::FindMarginals(Job& job) const {
  if (const auto asked = spec_.options.Find(kMarginalDraws)) return MarginalsFrom(*asked, job);
  const Index epoch = schedule().steps_per_epoch();
  Index draws = std::clamp<Index>(200 * epoch, 20'000, 500'000);
  if (spec_.revision == 1 || spec_.weights != Weighting::kUnbiased)
    return MarginalsFrom(draws, job);
  // A usual row is then drawn 16 times, which leaves its weight within about a quarter.
  draws = std::clamp(16 * epoch, draws, kMostDraws);
  const Index most = std::min(16 * draws, kMostDraws);
  for (;; draws *= 2) {
    auto marginals = MarginalsFrom(draws, job);
    if (!marginals->biased() || marginals->unreached > 0 || 2 * draws > most) return marginals;
  }
}

std::shared_ptr<const Marginals> Plan::MarginalsFrom(Index draws, Job& job) const {
  return job.Share(absl::StrCat(sampler_key_, "/marginals:", draws), [&] {
    return Marginals::Of(*sampler_, sampler_key_, prepared_->scope, prepared_->target,
                         spec_.batch_size, draws, job);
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

// Pools differ in size by at most one step.
Index Plan::longest_span() const { return SpanOf(0).size() + (sampler_->PoolOf(0) ? 1 : 0); }

Index Plan::span_bytes() const {
  // An index, its copy in a pool, its block and its weight; and what sorts or deals one batch.
  constexpr Index kForSlot = 24;
  constexpr Index kForRow = 64;
  return (longest_span() * kForSlot + kForRow) * spec_.batch_size + sampler_->draw_bytes() +
         (quadrature_ ? quadrature_->bytes() : 0);
}

// The span that begins a round also builds it.
bool Plan::has_slow_spans() const {
  return work_ * static_cast<double>(longest_span()) > 1e10 || sampler_->round_bytes() > (2 << 20);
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

Batches Plan::Draw(StepRange steps, const CancellationCheck& check, Scratch* scratch) const {
  const DrawContext context(Random(spec_.seed), *rounds_, check, scratch);
  Batches batches = DrawRows(steps, context);
  if (const Attribute* length = prepared_->scope.length) SortByLength(*length, batches);
  if (marginals_) {
    batches.weights.reserve(batches.indices.size());
    for (const Index row : batches.indices)
      batches.weights.push_back(marginals_->UnbiasedWeight(row));
  } else if (const std::span<const float> own = sampler_->RowWeights(); !own.empty()) {
    batches.weights.reserve(batches.indices.size());
    for (const Index row : batches.indices) batches.weights.push_back(own[row]);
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
