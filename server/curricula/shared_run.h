#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "core/curriculum/run.h"

namespace varibatch::server {

// How long a call may wait for other callers. `check` throws once its own caller has left.
struct Patience {
  double seconds;
  std::function<void()> check;
};

// A CurriculumRun that a job's ranks and workers use together. Thread-safe.
class SharedRun {
 public:
  SharedRun(std::string id, CurriculumPlan plan, Index world_size)
      : id_(std::move(id)), world_size_(world_size), run_(std::move(plan)) {}

  const std::string& id() const { return id_; }
  Index world_size() const { return world_size_; }

  void Restore(Index step, std::span<const RewardGroup> groups);
  std::vector<Index> Draw(Index step, const Patience& patience);
  // Returns the step's groups, once all are reported or patience has run out.
  std::vector<RewardGroup> Report(Index step, std::span<const RewardGroup> groups,
                                  const Patience& patience);
  Buffer<PromptEstimate> Estimates();

  // Whether any caller can have been given a whole step's rewards.
  bool has_history() const { return has_history_; }

 private:
  void Await(const std::function<bool(CurriculumRun&)>& is_ready, const Patience& patience)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string id_;
  const Index world_size_;
  std::atomic<bool> has_history_ = false;
  absl::Mutex mutex_;
  absl::CondVar reported_;
  CurriculumRun run_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace varibatch::server
