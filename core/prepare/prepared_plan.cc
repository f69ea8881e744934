#include "core/prepare/prepared_plan.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/memory_budget.h"
#include "core/estimate/marginals.h"
#include "core/estimate/quadrature.h"
#include "core/methods/fill/distinct_rows.h"
#include "core/plan/method.h"
#include "core/plan/plan_id.h"
#include "core/prepare/history.h"
#include "core/prepare/label_weight.h"
#include "core/prepare/parts.h"
#include "core/steps/lengths.h"

namespace varibatch {
namespace {

bool Measures(const SamplerSpec& spec, const PlanUse& use) {
  return use.report_mmd || spec.weights == Weighting::kQuadrature;
}

// As many steps as take a few milliseconds and fill a modest message.
Index SpanLength(double work, Index batch_size) {
  return std::max<Index>(
      1, std::min({static_cast<Index>(1.2e8 / work), 32768 / batch_size, Index{512}}));
}

}  // namespace

std::shared_ptr<const PreparedPlan> PreparedPlan::Of(const std::shared_ptr<const Dataset>& dataset,
                                                     SamplerSpec spec, const PlanUse& use,
                                                     Computation& computation) {
  if (spec.method->make == nullptr) {
    Fail(Reason::kInvalidRequest, spec.method->name,
         " chooses one set and no batches; call select, or use herded_epochs");
  }
  Validate(*dataset, spec);
  if (!spec.history.empty()) spec.past = RecallHistory(dataset, spec, computation);
  const KernelChoice kernel{Measures(spec, use), ChooseLabelWeight(dataset, spec, computation)};
  const std::shared_ptr<PreparedPlan> plan(
      new PreparedPlan(SamplerSetup::Of(dataset, spec, kernel, computation), use, computation));
  plan->epoch_offset_ = EpochOffset(spec.history, plan->schedule());
  plan->CheckResume(spec, use, computation);
  return plan;
}

PreparedPlan::PreparedPlan(SamplerSetup setup, const PlanUse& use, Computation& computation)
    : setup_(std::move(setup)), report_mmd_(use.report_mmd) {
  CheckLengths(setup_, computation);
  sampler_ = spec().method->make(setup_, computation);
  if (!setup_.distinct.empty() && !spec().method->has_epochs) {
    sampler_ = WithDistinctValues(sampler_, setup_, computation);
  }
  sampler_->Report(approximation_);
  work_ = sampler_->work();
  computation.RequireBatchWork(work_, "use a smaller batch or the method stratified");
  if (use.world_size) micro_batches_ = PlanParts(*sampler_, setup_, *use.world_size, computation);
  if (Measures(spec(), use)) {
    quadrature_ = std::make_shared<Quadrature>(setup_, computation);
    quadrature_->Report(approximation_);
    work_ += quadrature_->work();
  }
  if (spec().weights == Weighting::kUnbiased) FindUnbiasedWeights(computation);
  if (target().sources() != nullptr) source_totals_ = SourceTotals::Of(target(), computation);
  id_ = PlanId(setup_, draws_);
  epochs_ = std::make_unique<EpochCache>(
      id_, sampler_->epoch_bytes(),
      use.world_size > 1 ? EpochCache::Reader::kRank : EpochCache::Reader::kAlone);
}

void PreparedPlan::FindUnbiasedWeights(Computation& computation) {
  const auto marginals = FindMarginals(computation);
  marginals->RequireEveryRow();
  marginals->RequireLittleBias();
  marginals->Report(approximation_);
  draws_ = marginals->draws;
  if (draws_ > 0) setup_.spec.options.Set(kMarginalDraws, draws_);
  if (!marginals->by_row.empty()) marginals_ = marginals;
}

void PreparedPlan::CheckResume(const SamplerSpec& asked, const PlanUse& use,
                               Computation& computation) {
  if (use.resumed_id == id_) return;
  const Past* past =
      asked.history.empty() || use.start_step != first_step() ? nullptr : asked.past.get();
  if (past != nullptr && (use.resumed_id.empty() || use.allows_change)) {
    const bool goes_on = past->loss.empty() && setup_.takes_turns && !past->standings.empty();
    warnings_.push_back(absl::StrCat("the batches follow another plan from step ", use.start_step,
                                     goes_on ? ", and go on with the rows that are due" : "",
                                     past->loss.empty() ? "" : ": ", past->loss));
    return;
  }
  if (use.resumed_id.empty()) return;
  if (IsFormerId(use.resumed_id, asked, setup_, draws_, computation)) {
    warnings_.push_back(
        absl::StrCat("this run began with an earlier algorithm of ", spec().method->name,
                     ", so from step ", use.start_step,
                     " it gets other batches than it would have; this epoch may repeat or miss "
                     "some rows"));
  } else if (use.allows_change) {
    warnings_.push_back(absl::StrCat("the batches follow another plan from step ", use.start_step));
  } else {
    Fail(Reason::kPlanChanged, "the plan here is ", id_,
         ", not the one being resumed: the data or the options differ, or this server is older; "
         "restore them, or set allow_plan_change to go on with other batches");
  }
}

Buffer<int32_t> PreparedPlan::CountVisits(Index step, Computation& computation) const {
  Buffer<int32_t> visits(dataset().rows());
  Index first = step - schedule().PlaceInEpoch(step);
  if (setup_.takes_turns) {
    first = sampler_->CountEarlierVisits(step, visits);
  } else if (first > 0) {
    for (Index i = 0; i < target().support_size(); ++i) visits[target().SupportRow(i)] = 1;
  }
  const auto reservation = ReserveMemory(span_bytes());
  const WithinReservation reserved;
  Scratch scratch;
  while (first < step) {
    const StepRange steps{first, std::min(step, SpanOf(first).last)};
    for (const Index row : Draw(steps, [&] { computation.ThrowIfCancelled(); }, &scratch).indices)
      ++visits[row];
    first = steps.last;
  }
  return visits;
}

std::shared_ptr<const Marginals> PreparedPlan::FindMarginals(Computation& computation) const {
  if (const auto asked = spec().options.Find(kMarginalDraws))
    return MarginalsFrom(*asked, computation);
  const Index epoch = schedule().steps_per_epoch();
  Index draws = std::clamp<Index>(200 * epoch, 20'000, 500'000);
  if (spec().weights != Weighting::kUnbiased) return MarginalsFrom(draws, computation);
  // A usual row is then drawn 16 times, which leaves its weight within about a quarter.
  draws = std::clamp(16 * epoch, draws, kMarginalDraws.highest);
  const Index most = std::min(16 * draws, kMarginalDraws.highest);
  for (;; draws *= 2) {
    auto marginals = MarginalsFrom(draws, computation);
    if (!marginals->biased() || marginals->unreached > 0 || 2 * draws > most) return marginals;
  }
}

std::shared_ptr<const Marginals> PreparedPlan::MarginalsFrom(Index draws,
                                                             Computation& computation) const {
  return computation.Share({SamplerId(setup_), draws},
                           [&] { return Marginals::Of(*sampler_, setup_, draws, computation); });
}

StepRange PreparedPlan::SpanOf(Index step) const {
  const Index length = SpanLength(work_, spec().batch_size);
  const Index first = step - step % length;
  return sampler_->PoolOf(step).value_or(StepRange{first, first + length});
}

StepRange PreparedPlan::LeastSpanOf(Index step) const {
  return sampler_->PoolOf(step).value_or(StepRange{step, step + 1});
}

// Pools differ in size by at most one step.
Index PreparedPlan::longest_span() const {
  return SpanOf(0).size() + (sampler_->PoolOf(0) ? 1 : 0);
}

Index PreparedPlan::span_bytes() const {
  // An index, its copy in a pool, its block and its weight; and what sorts or deals one batch.
  constexpr Index kForSlot = 24;
  constexpr Index kForRow = 64;
  return (longest_span() * kForSlot + kForRow) * spec().batch_size + sampler_->draw_bytes() +
         (quadrature_ ? quadrature_->bytes() : 0);
}

// The span that begins an epoch also builds what its steps share.
bool PreparedPlan::has_slow_spans() const {
  return work_ * static_cast<double>(longest_span()) > 1e10 || sampler_->epoch_bytes() > (2 << 20);
}

Batches PreparedPlan::Draw(StepRange steps, const CancellationCheck& check,
                           Scratch* scratch) const {
  const DrawContext context(Random(spec().seed), *epochs_, check, scratch);
  Batches batches = DrawRows(*sampler_, steps, spec().batch_size, context);
  if (setup_.length != nullptr) SortByLength(*setup_.length, batches);
  if (marginals_) {
    batches.weights.reserve(batches.indices.size());
    for (const Index row : batches.indices)
      batches.weights.push_back(marginals_->UnbiasedWeight(row));
  } else if (const std::span<const float> own = sampler_->RowWeights(); !own.empty()) {
    batches.weights.reserve(batches.indices.size());
    for (const Index row : batches.indices) batches.weights.push_back(own[row]);
  }
  if (!quadrature_) return batches;
  const bool weighs = spec().weights == Weighting::kQuadrature;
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
