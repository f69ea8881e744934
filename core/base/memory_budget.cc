#include "core/base/memory_budget.h"

#include <cmath>

#include "core/base/error.h"
#include "core/base/machine_memory.h"

namespace varibatch {

MemoryBudget::MemoryBudget() : limit_(AvailableMemory() / 5 * 4) {}

MemoryBudget& MemoryBudget::Global() {
  // Never destroyed: thread-local buffers may outlive static objects.
  static auto* const budget = new MemoryBudget;
  return *budget;
}

void MemoryBudget::set_reclaimer(std::function<bool()> reclaim) {
  const absl::MutexLock lock(reclaim_mutex_);
  reclaim_ = std::move(reclaim);
}

bool MemoryBudget::TryCharge(Index bytes) {
  Index used = used_;
  while (used + bytes <= limit_) {
    if (used_.compare_exchange_weak(used, used + bytes)) return true;
  }
  return false;
}

bool MemoryBudget::ReclaimUntil(const std::function<bool()>& fits) {
  if (fits()) return true;
  const absl::MutexLock lock(reclaim_mutex_);
  do {
    if (fits()) return true;
  } while (reclaim_ && reclaim_());
  return false;
}

void MemoryBudget::Charge(double bytes) {
  if (bytes <= static_cast<double>(limit_) &&
      ReclaimUntil([&] { return TryCharge(static_cast<Index>(bytes)); })) {
    return;
  }
  Fail(Reason::kMemoryExhausted, "this needs ", std::ceil(bytes / (1 << 20)), " MiB more, and ",
       used_ >> 20, " of the ", limit_ >> 20,
       " MiB allowed are in use; use less data or a cheaper method, or raise --max-memory");
}

std::shared_ptr<void> MemoryBudget::Borrow(Index bytes) {
  borrowed_ += bytes;
  std::shared_ptr<void> loan(this, [this, bytes](void*) { borrowed_ -= bytes; });
  return ReclaimUntil([this] { return !overdrawn(); }) ? loan : nullptr;
}

namespace {

std::shared_ptr<void> ReleasedLater(Index bytes) {
  return {&MemoryBudget::Global(), [bytes](MemoryBudget* charged) { charged->Release(bytes); }};
}

}  // namespace

std::shared_ptr<void> ReserveMemory(Index bytes) {
  MemoryBudget::Global().Charge(static_cast<double>(bytes));
  return ReleasedLater(bytes);
}

std::shared_ptr<void> ReserveFreeMemory(Index bytes) {
  return MemoryBudget::Global().TryCharge(bytes) ? ReleasedLater(bytes) : nullptr;
}

}  // namespace varibatch
