#include "core/base/thread_pool.h"

#include <sched.h>

namespace varibatch {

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
