#pragma once

#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "core/base/types.h"

namespace varibatch {

// Runs tasks in the order given. Tasks must not throw. The destructor runs those still queued.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return static_cast<int>(threads_.size()); }
  void Submit(std::function<void()> task);
  // Calls body(first, last) on consecutive ranges of `grain` items, on this thread and on those
  // that are free. It rethrows what the earliest range threw.
  void ParallelFor(Index count, Index grain, const std::function<void(Index, Index)>& body);

 private:
  void Work();

  absl::Mutex mutex_;
  absl::CondVar changed_;
  std::deque<std::function<void()>> tasks_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_;
};

// The number of cores that this process may run on.
int UsableCores();

}  // namespace varibatch
