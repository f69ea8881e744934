#include "core/base/job.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/base/error.h"

namespace varibatch {
namespace {

// Shared with helper tasks, which may start after the loop has ended and then find nothing to do.
struct Loop {
  void Drain() {
    std::unique_lock lock(mutex);
    while (next < ranges && !failure) {
      const Index range = next++;
      ++running;
      lock.unlock();
      std::exception_ptr thrown;
      try {
        run(range);
      } catch (...) {
        thrown = std::current_exception();
      }
      lock.lock();
      // The earliest range's failure wins, so that the message does not depend on timing.
      if (thrown && (!failure || range < failed_range)) {
        failure = thrown;
        failed_range = range;
      }
      --running;
    }
    idle.notify_all();
  }

  std::function<void(Index)> run;
  Index ranges = 0;
  std::mutex mutex;
  std::condition_variable idle;
  Index next = 0;
  int running = 0;
  std::exception_ptr failure;
  Index failed_range = 0;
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
  const auto loop = std::make_shared<Loop>();
  loop->ranges = CeilDiv(count, grain);
  loop->run = [&](Index range) {
    ThrowIfCancelled();
    set_progress({std::string(stage), static_cast<double>(range * grain) / count});
    body(range * grain, std::min(count, (range + 1) * grain));
  };
  for (Index i = 0; i < std::min<Index>(helpers_.size(), loop->ranges - 1); ++i) {
    helpers_.Submit([loop] { loop->Drain(); });
  }
  loop->Drain();
  std::unique_lock lock(loop->mutex);
  loop->idle.wait(lock, [&] { return loop->running == 0; });
  loop->next = loop->ranges;
  if (loop->failure) std::rethrow_exception(std::exchange(loop->failure, nullptr));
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
  return absl::StrCat(key, "/v", kAlgorithmVersion);
}

Progress Job::progress() const {
  const std::scoped_lock lock(mutex_);
  return progress_;
}

void Job::set_progress(Progress progress) {
  const std::scoped_lock lock(mutex_);
  progress_ = std::move(progress);
}

}  // namespace varibatch
