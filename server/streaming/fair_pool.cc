#include "server/streaming/fair_pool.h"

#include <algorithm>
#include <ctime>

namespace varibatch::server {

double ThreadSeconds() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + 1e-9 * static_cast<double>(used.tv_nsec);
}

FairPool::FairPool(int threads) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { Work(); });
}

FairPool::~FairPool() {
  const absl::MutexLock lock(mutex_);
  stopping_ = true;
  changed_.SignalAll();
}

void FairPool::Submit(std::shared_ptr<Account> account, std::function<void()> task) {
  {
    const absl::MutexLock lock(mutex_);
    // An idle account saves up no credit.
    const double start = account->served_until_ = std::max(account->served_until_, clock_);
    waiting_.emplace(start, Waiting{std::move(account), std::move(task)});
  }
  changed_.Signal();
}

void FairPool::Work() {
  const absl::MutexLock lock(mutex_);
  for (;;) {
    while (!stopping_ && waiting_.empty()) changed_.Wait(&mutex_);
    if (waiting_.empty()) return;
    auto next = waiting_.extract(waiting_.begin());
    auto& [account, task] = next.mapped();
    clock_ = next.key();
    // Paid in advance, or the account could take every thread before its first bill.
    const double advance = account->last_cost_;
    account->served_until_ += advance;
    mutex_.unlock();
    const double start = ThreadSeconds();
    task();
    task = nullptr;
    const double cost = ThreadSeconds() - start;
    mutex_.lock();
    account->served_until_ += cost - advance;
    account->last_cost_ = cost;
  }
}

}  // namespace varibatch::server
