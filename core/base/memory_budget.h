#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "absl/synchronization/mutex.h"
#include "core/base/types.h"

namespace varibatch {

// The process's allowance for large arrays. Every Buffer is charged before it is allocated, so a
// request that is too large is refused instead of bringing the process down. Thread-safe.
class MemoryBudget {
 public:
  static MemoryBudget& Global();

  // Defaults to four fifths of the machine's memory, or of its cgroup's limit if that is less.
  Index limit() const { return limit_; }
  void set_limit(Index bytes) { limit_ = bytes; }
  Index used() const { return used_; }

  // `reclaim` frees something idle and returns true, or returns false. It must not allocate.
  void set_reclaimer(std::function<bool()> reclaim);

  // Throws kMemoryExhausted if the bytes do not fit even after reclaiming.
  void Charge(double bytes);
  // Reclaims nothing.
  bool TryCharge(Index bytes);
  void Release(Index bytes) { used_ -= bytes; }

  // Lends memory that nobody has reserved, until the result is dropped; null if there is none.
  // No charge is refused for a loan, so a borrower must give it back soon once overdrawn.
  std::shared_ptr<void> Borrow(Index bytes);
  bool overdrawn() const { return used_ + borrowed_ > limit_; }

 private:
  MemoryBudget();
  bool ReclaimUntil(const std::function<bool()>& fits);

  std::atomic<Index> limit_;
  std::atomic<Index> used_ = 0;
  std::atomic<Index> borrowed_ = 0;
  absl::Mutex reclaim_mutex_;
  std::function<bool()> reclaim_ ABSL_GUARDED_BY(reclaim_mutex_);
};

// Counts memory that is not in a Buffer against the budget, until the last copy of the result goes.
std::shared_ptr<void> ReserveMemory(Index bytes);
// The same for what can be done without: null unless the bytes are free as things are.
std::shared_ptr<void> ReserveFreeMemory(Index bytes);

}  // namespace varibatch
