#include "server/curricula/shared_run.h"

#include "core/base/error.h"
#include "server/monitoring/stopwatch.h"

namespace varibatch::server {
namespace {

constexpr double kLongestWaitSeconds = 3600;
constexpr double kSecondsBetweenChecks = 0.1;

}  // namespace

void SharedRun::Await(const std::function<bool(CurriculumRun&)>& is_ready,
                      const Patience& patience) {
  for (const Stopwatch waited; !is_ready(run_) && waited.seconds() < patience.seconds;) {
    patience.check();
    const double left = patience.seconds - waited.seconds();
    reported_.WaitWithTimeout(&mutex_, absl::Seconds(std::min(left, kSecondsBetweenChecks)));
  }
}

void SharedRun::Restore(Index step, std::span<const RewardGroup> groups) {
  const absl::MutexLock lock(mutex_);
  run_.Restore(step, groups);
  reported_.SignalAll();
}

std::vector<Index> SharedRun::Draw(Index step, const Patience& patience) {
  RequireRange("wait_seconds", patience.seconds, 0, kLongestWaitSeconds);
  const absl::MutexLock lock(mutex_);
  Await([&](CurriculumRun& run) { return run.CanDraw(step); }, patience);
  return run_.Draw(step);
}

std::vector<RewardGroup> SharedRun::Report(Index step, std::span<const RewardGroup> groups,
                                           const Patience& patience) {
  RequireRange("wait_seconds", patience.seconds, 0, kLongestWaitSeconds);
  const auto is_whole = [&](CurriculumRun& run) {
    return std::ranges::all_of(run.Groups(step), CurriculumRun::IsReported);
  };
  const absl::MutexLock lock(mutex_);
  run_.Report(step, groups);
  if (is_whole(run_)) {
    has_history_ = true;
    reported_.SignalAll();
  }
  Await(is_whole, patience);
  const std::span<const RewardGroup> all = run_.Groups(step);
  return {all.begin(), all.end()};
}

// A copy, so that a slow reader does not hold up the run.
Buffer<PromptEstimate> SharedRun::Estimates() {
  const absl::MutexLock lock(mutex_);
  Buffer<PromptEstimate> estimates(run_.plan().dataset->rows());
  PromptEstimate* next = estimates.data();
  run_.Estimate([&](auto some) { next = std::ranges::copy(some, next).out; });
  return estimates;
}

}  // namespace varibatch::server
