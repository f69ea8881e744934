#include "core/base/memory_budget.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "core/base/error.h"

namespace varibatch {
namespace {

Index AvailableMemory() {
  Index bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (Index cgroup = 0; std::ifstream(path) >> cgroup) bytes = std::min(bytes, cgroup);
  }
  return bytes;
}

}  // namespace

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

void MemoryBudget::Charge(double bytes) {
  if (bytes <= static_cast<double>(limit_)) {
    const auto exact = static_cast<Index>(bytes);
    if (TryCharge(exact)) return;
    const absl::MutexLock lock(reclaim_mutex_);
    do {
      if (TryCharge(exact)) return;
    } while (reclaim_ && reclaim_());
  }
  Fail(Reason::kMemoryExhausted, "this needs ", std::ceil(bytes / (1 << 20)), " MiB more, and ",
       used_ >> 20, " of the ", limit_ >> 20,
       " MiB allowed are in use; use less data or a cheaper method, or raise --max-memory");
}

std::shared_ptr<void> ReserveMemory(Index bytes) {
  MemoryBudget& budget = MemoryBudget::Global();
  budget.Charge(static_cast<double>(bytes));
  return {&budget, [bytes](MemoryBudget* charged) { charged->Release(bytes); }};
}

}  // namespace varibatch
