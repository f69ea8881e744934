#pragma once

#include <functional>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"

namespace varibatch::server {

// The processor time that this thread has used. Waiting for a core is nobody's cost.
double ThreadSeconds();

// Shares threads among accounts by time, not by number of tasks, so that a stream of costly
// batches cannot crowd out a stream of cheap ones. This is start-time fair queueing (Goyal, Vin
// and Cheng, 1996). Tasks must not throw. The destructor runs those still queued.
class FairPool {
 public:
  // The pool's record of one user, which should keep at most one task waiting.
  class Account {
    friend class FairPool;
    // Both are under the pool's lock. The point on the pool's clock up to which this account has
    // been served.
    double served_until_ = 0;
    double last_cost_ = 0;
  };

  explicit FairPool(int threads);
  ~FairPool();

  int size() const { return static_cast<int>(threads_.size()); }
  void Submit(std::shared_ptr<Account> account, std::function<void()> task);

 private:
  struct Waiting {
    std::shared_ptr<Account> account;
    std::function<void()> task;
  };

  void Work();

  absl::Mutex mutex_;
  absl::CondVar changed_;
  // By starting point on the clock.
  std::multimap<double, Waiting> waiting_ ABSL_GUARDED_BY(mutex_);
  double clock_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_;
};

}  // namespace varibatch::server
