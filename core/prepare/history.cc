#include "core/prepare/history.h"

#include "absl/container/flat_hash_map.h"
#include "core/base/error.h"
#include "core/data/row_ranges.h"
#include "core/plan/method.h"

namespace varibatch {
namespace {

constexpr Index kMostSegments = 4096;

// Null if the plan is not the segment's.
std::shared_ptr<const PreparedPlan> PrepareAgain(const std::shared_ptr<const Dataset>& dataset,
                                                 const Segment& segment, SamplerSpec spec,
                                                 Computation& computation) {
  if (segment.rows > dataset->rows()) return nullptr;
  try {
    auto plan =
        PreparedPlan::Of(FirstRows(dataset, segment.rows), std::move(spec), {}, computation);
    return plan->id() == segment.plan_id ? plan : nullptr;
  } catch (const Error& error) {
    // Any other failure is the server's, and another try may not meet it.
    using enum Reason;
    const std::array lasting{kInvalidRequest, kLabelsRequired, kFeaturesRequired, kTargetNotFound,
                             kNoUnbiasedWeights};
    if (std::ranges::count(lasting, error.reason()) == 0) throw;
    return nullptr;
  }
}

// A row has had its turn if it has had more visits than its cycle has had whole passes.
Buffer<Standing> StandingsAfter(const PreparedPlan& plan, Index step, const Past* before,
                                Computation& computation, bool& has_uneven_weights) {
  const Dataset& dataset = plan.dataset();
  const Target& target = plan.target();
  Buffer<int32_t> visits = plan.CountVisits(step, computation);
  Buffer<Standing> standings(dataset.rows());
  for (Index row = 0; before != nullptr && row < dataset.rows(); ++row)
    standings[row] = before->Of(row);
  struct Cycle {
    Index rows = 0;
    Index visits = 0;
    double probability = 0;
  };
  absl::flat_hash_map<std::pair<int32_t, int32_t>, Cycle> cycles;
  const auto cycle_of = [&](Index row) -> Cycle& {
    return cycles[{target.sources() != nullptr ? target.sources()->codes[row] : 0,
                   target.spec().kind == TargetKind::kBalanced ? dataset.ClassOf(row) : 0}];
  };
  for (Index i = 0; i < target.support_size(); ++i) {
    const Index row = target.SupportRow(i);
    Cycle& cycle = cycle_of(row);
    if (cycle.rows++ == 0) cycle.probability = target.Probability(row);
    has_uneven_weights |= cycle.probability != target.Probability(row);
    cycle.visits += visits[row] += standings[row] == Standing::kHadInThisPass ? 1 : 0;
  }
  for (Index i = 0; i < target.support_size(); ++i) {
    const Index row = target.SupportRow(i);
    if (visits[row] == 0) continue;
    const Cycle& cycle = cycle_of(row);
    standings[row] =
        visits[row] > cycle.visits / cycle.rows ? Standing::kHadInThisPass : Standing::kDue;
  }
  return standings;
}

Past Follow(const std::shared_ptr<const Dataset>& dataset, const Segment& segment,
            const TargetSpec& todays_target, const std::shared_ptr<const Past>& before,
            Computation& computation) {
  SamplerSpec spec = *segment.spec;
  spec.past = before;
  // A history holds no weight for each row. The plan's id tells whether today's are the same.
  if (spec.target.kind == TargetKind::kCustom && spec.target.attribute.empty()) {
    spec.target = todays_target;
  }
  Past past{.id = {}, .first_step = segment.end_step};
  const std::string steps = absl::StrCat("the ", segment.end_step, " steps so far");
  const auto plan =
      spec.method->has_epochs ? PrepareAgain(dataset, segment, spec, computation) : nullptr;
  if (plan) {
    bool is_uneven = false;
    past.standings = StandingsAfter(*plan, segment.end_step, before.get(), computation, is_uneven);
    if (segment.had_signals || is_uneven) {
      past.loss = absl::StrCat(is_uneven ? "an uneven target" : "signals", " chose the rows of ",
                               steps, ", so some of the last epoch's may come again early");
    }
  } else if (spec.method->has_epochs) {
    past.loss = absl::StrCat(
        "the first ", segment.rows, " rows, or their weights, have been changed or reordered, so ",
        "it is no longer known which rows ", steps, " had, and every source begins a new pass. To ",
        "keep that, leave the old rows as they were and add rows only after them");
  }
  past.id = HashText(Inputs(before, segment.plan_id, segment.end_step, plan != nullptr).id());
  return past;
}

}  // namespace

std::shared_ptr<const Past> RecallHistory(const std::shared_ptr<const Dataset>& dataset,
                                          const SamplerSpec& spec, Computation& computation) {
  RequireRange("the number of plans in the history", std::ssize(spec.history), 0, kMostSegments);
  std::shared_ptr<const Past> past;
  const std::string weights = HashValues<double>(spec.target.row_weights) + spec.target.weights_id;
  for (const Segment& segment : spec.history) {
    RequireRange("a segment's end_step", segment.end_step, past ? past->first_step + 1 : 1,
                 kStepLimit - 1);
    RequireRange("a segment's rows", segment.rows, 1, kStepLimit);
    past = computation.Share({dataset->content_id, past, segment.digest, weights}, [&] {
      return Follow(dataset, segment, spec.target, past, computation);
    });
  }
  return past;
}

Index EpochOffset(std::span<const Segment> history, const Schedule& schedule) {
  Index offset = 0;
  for (size_t i = 0; i < history.size(); ++i) {
    const Segment& old = history[i];
    const bool is_last = i + 1 == history.size();
    const Index steps = is_last ? schedule.steps_per_epoch() : history[i + 1].steps_per_epoch;
    const Index size = is_last ? schedule.batch_size() : history[i + 1].spec->batch_size;
    for (const Index count : {old.steps_per_epoch, old.spec->batch_size, steps, size}) {
      RequireRange("a segment's batch_size or steps_per_epoch", count, 1, Index{1} << 31);
    }
    const Index counted = old.end_step + offset;
    const Index done = counted % old.steps_per_epoch;
    // Rows that were added make the epoch longer, and rows that were taken away shrink it evenly.
    const Index place =
        std::min(done * old.spec->batch_size / size, done * steps / old.steps_per_epoch);
    const __int128_t recounted = __int128_t{counted / old.steps_per_epoch} * steps + place;
    offset = static_cast<Index>(std::min<__int128_t>(recounted, kStepLimit / 2)) - old.end_step;
  }
  return offset;
}

}  // namespace varibatch
