#include "core/base/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <utility>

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

}  // namespace

ThreadPool::ThreadPool(int threads) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { Work(); });
}

ThreadPool::~ThreadPool() {
  const absl::MutexLock lock(mutex_);
  stopping_ = true;
  changed_.SignalAll();
}

void ThreadPool::Submit(std::function<void()> task) {
  {
    const absl::MutexLock lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  changed_.Signal();
}

void ThreadPool::ParallelFor(Index count, Index grain,
                             const std::function<void(Index, Index)>& body) {
  const Index ranges = CeilDiv(count, grain);
  const auto loop = std::make_shared<Loop>(
      ranges, [&](Index range) { body(range * grain, std::min(count, (range + 1) * grain)); });
  for (Index i = 0; i < std::min<Index>(size(), ranges - 1); ++i) Submit([loop] { loop->Drain(); });
  loop->Drain();
  loop->Finish();
}

void ThreadPool::Work() {
  for (;;) {
    absl::ReleasableMutexLock lock(mutex_);
    while (!stopping_ && tasks_.empty()) changed_.Wait(&mutex_);
    if (tasks_.empty()) return;
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.Release();
    task();
  }
}

int UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace varibatch
