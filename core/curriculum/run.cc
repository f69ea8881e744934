#include "core/curriculum/run.h"

#include <cmath>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "core/base/error.h"
#include "core/base/memory_budget.h"

namespace varibatch {
namespace {

constexpr Index kEstimatesAtOnce = 32'768;
constexpr Index kCurriculumStepLimit = std::numeric_limits<int32_t>::max();

// One rank may draw `lag` steps ahead of the rewards while another reads those `lag` behind.
Index StepsKept(const CurriculumPlan& plan) { return 2 * plan.lag + 16; }

Index BytesOfRun(const CurriculumPlan& plan) {
  // Estimates ahead of the lag are made on a copy.
  return Forecaster::Bytes(plan) * (plan.lag > 0 ? 2 : 1) + PromptChooser::Bytes(plan) +
         StepsKept(plan) * plan.batch_size * Index{sizeof(RewardGroup)};
}

void CheckStored(Index step, std::span<const RewardGroup> groups, Index dataset_rows) {
  absl::flat_hash_map<Index, int> times;
  for (const RewardGroup& group : groups) {
    if (group.row >= dataset_rows) {
      Fail(Reason::kInvalidRequest, "step ", step, " of the checkpoint has row ", group.row,
           ", but the dataset has ", dataset_rows, " rows; resume with the run's own dataset");
    }
    if (group.row < 0 || ++times[group.row] > 1 || group.rollouts < 0 || group.left_out < 0 ||
        (group.rollouts | group.left_out) == 0 || !std::isfinite(group.mean) ||
        !std::isfinite(group.spread) || group.spread < 0) {
      Fail(Reason::kInvalidRequest, "step ", step,
           " of the checkpoint is damaged; resume from another");
    }
  }
}

}  // namespace

CurriculumRun::CurriculumRun(CurriculumPlan plan)
    : plan_(std::move(plan)),
      reservation_(ReserveMemory(BytesOfRun(plan_))),
      forecaster_(plan_),
      chooser_(plan_) {}

void CurriculumRun::ObserveUpTo(Index end) {
  const WithinReservation reserved;
  for (; first_unobserved_ < end; ++first_unobserved_) {
    forecaster_.Observe(steps_[first_unobserved_ - first_kept_]);
  }
}

void CurriculumRun::Append(Step step) {
  for (const RewardGroup& group : step) chooser_.Note(drawn(), group.row);
  steps_.push_back(std::move(step));
  if (std::ssize(steps_) <= StepsKept(plan_)) return;
  steps_.pop_front();
  ++first_kept_;
}

CurriculumRun::Step& CurriculumRun::StepAt(Index step) {
  RequireRange("step", step, 0, kCurriculumStepLimit);
  if (step < first_kept_) {
    Fail(Reason::kInvalidRequest, "step ", step, " is long past, for this run has drawn ", drawn(),
         "; to go back, resume every rank from one checkpoint");
  }
  if (!CanDraw(step)) {
    Fail(Reason::kRewardsMissing, "step ", step, " cannot be drawn with lag ", plan_.lag,
         " until every prompt of step ", first_unreported_,
         " has been reported; report them, or use a longer lag");
  }
  while (drawn() <= step) {
    ObserveUpTo(drawn() - plan_.lag);
    const WithinReservation reserved;
    Step next;
    for (const Index row : chooser_.Choose(drawn(), forecaster_)) next.push_back({row});
    Append(std::move(next));
  }
  return steps_[step - first_kept_];
}

std::span<const RewardGroup> CurriculumRun::Groups(Index step) { return StepAt(step); }

std::vector<Index> CurriculumRun::Draw(Index step) {
  std::vector<Index> rows;
  for (const RewardGroup& group : StepAt(step)) rows.push_back(group.row);
  return rows;
}

void CurriculumRun::Report(Index step, std::span<const RewardGroup> groups) {
  Step& kept = StepAt(step);
  Step changed = kept;
  absl::flat_hash_map<Index, RewardGroup*> by_row;
  for (RewardGroup& group : changed) by_row[group.row] = &group;
  for (const RewardGroup& group : groups) {
    const auto found = by_row.find(group.row);
    if (found == by_row.end()) {
      Fail(Reason::kInvalidRequest, "row ", group.row, " is not in step ", step,
           " of this run; report each batch as it was drawn, and resume every rank from one "
           "checkpoint");
    }
    if (IsReported(*found->second) && *found->second != group) {
      Fail(Reason::kInvalidRequest, "row ", group.row, " has had other rewards in step ", step,
           ", which stand; report all of a prompt's rollouts at once");
    }
    *found->second = group;
  }
  kept = std::move(changed);
  PassReportedSteps();
}

void CurriculumRun::PassReportedSteps() {
  while (first_unreported_ < drawn() &&
         std::ranges::all_of(steps_[first_unreported_ - first_kept_], IsReported)) {
    ++first_unreported_;
  }
}

void CurriculumRun::Restore(Index step, std::span<const RewardGroup> groups) {
  CheckStored(step, groups, plan_.dataset->rows());
  if (step >= 0 && step < first_kept_) return;
  if (step != drawn() || !CanDraw(step)) {
    Report(step, groups);
    return;
  }
  ObserveUpTo(step - plan_.lag);
  Append({groups.begin(), groups.end()});
  PassReportedSteps();
}

void CurriculumRun::Estimate(const std::function<void(std::span<const PromptEstimate>)>& visit) {
  ObserveUpTo(std::min(first_unreported_, drawn() - plan_.lag));
  const WithinReservation reserved;
  std::optional<Forecaster> ahead;
  for (Index step = first_unobserved_; step < drawn(); ++step) {
    const Step& groups = steps_[step - first_kept_];
    if (!std::ranges::all_of(groups, IsReported)) continue;
    if (!ahead) ahead = forecaster_;
    ahead->Observe(groups);
  }
  const Forecaster& forecaster = ahead ? *ahead : forecaster_;
  for (Index first = 0; first < plan_.dataset->rows(); first += kEstimatesAtOnce) {
    std::vector<Index> rows(std::min(kEstimatesAtOnce, plan_.dataset->rows() - first));
    std::iota(rows.begin(), rows.end(), first);
    visit(forecaster.Estimates(rows));
  }
}

}  // namespace varibatch
