#include "core/base/job.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/base/error.h"

namespace varibatch {
namespace {

// Shared with helper tasks, which may start after the loop has ended and then find nothing to do.
class Loop {
 public:
  Loop(Index ranges, std::function<void(Index)> run) : ranges_(ranges), run_(std::move(run)) {}

  void Drain() {
    mutex_.lock();
    while (next_ < ranges_ && !failure_) {
      const Index range = next_++;
      ++running_;
      mutex_.unlock();
      std::exception_ptr thrown;
      try {
        run_(range);
      } catch (...) {
        thrown = std::current_exception();
      }
      mutex_.lock();
      // The earliest range's failure wins, so that the message does not depend on timing.
      if (thrown && (!failure_ || range < failed_range_)) {
        failure_ = thrown;
        failed_range_ = range;
      }
      --running_;
    }
    idle_.SignalAll();
    mutex_.unlock();
  }

  // Waits for the ranges in progress, lets no other begin, and throws the failure if there is one.
  void Finish() {
    const absl::MutexLock lock(mutex_);
    while (running_ > 0) idle_.Wait(&mutex_);
    next_ = ranges_;
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  const Index ranges_;
  const std::function<void(Index)> run_;
  absl::Mutex mutex_;
  absl::CondVar idle_;
  Index next_ ABSL_GUARDED_BY(mutex_) = 0;
  int running_ ABSL_GUARDED_BY(mutex_) = 0;
  std::exception_ptr failure_ ABSL_GUARDED_BY(mutex_);
  Index failed_range_ ABSL_GUARDED_BY(mutex_) = 0;
};

void RefuseAbove(double limit, double work, std::string_view subject, std::string_view remedy,
                 std::string_view flag) {
  if (work <= limit) return;
  Fail(Reason::kLimitExceeded, subject, " needs about ", absl::StrFormat("%.2g", work),
       " multiply-adds, above the limit of ", limit, "; ", remedy, ", or raise ", flag);
}

}  // namespace

void Job::ParallelFor(std::string_view stage, Index count, Index grain,
                      const std::function<void(Index, Index)>& body) {
  const Index ranges = CeilDiv(count, grain);
  const auto loop = std::make_shared<Loop>(ranges, [&](Index range) {
    ThrowIfCancelled();
    set_progress({std::string(stage), static_cast<double>(range * grain) / count});
    body(range * grain, std::min(count, (range + 1) * grain));
  });
  for (Index i = 0; i < std::min<Index>(helpers_.size(), ranges - 1); ++i) {
    helpers_.Submit([loop] { loop->Drain(); });
  }
  loop->Drain();
  loop->Finish();
}

void Job::ThrowIfCancelled() const {
  if (cancelled()) Fail(Reason::kCancelled, "the call was cancelled");
}

void Job::RequireWork(double multiply_adds, std::string_view remedy) const {
  RefuseAbove(limits_.request, multiply_adds, "this request", remedy, "--max-work");
}

void Job::RequireBatchWork(double multiply_adds, std::string_view remedy) const {
  RefuseAbove(limits_.batch, multiply_adds, "each batch", remedy, "--max-batch-work");
}

std::string Job::StoredKey(const std::string& key) {
  return absl::StrCat(key, "/v", kStructureVersion);
}

Progress Job::progress() const {
  const absl::MutexLock lock(mutex_);
  return progress_;
}

void Job::set_progress(Progress progress) {
  const absl::MutexLock lock(mutex_);
  progress_ = std::move(progress);
}

}  // namespace varibatch
