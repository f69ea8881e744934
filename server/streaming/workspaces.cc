#include "server/streaming/workspaces.h"

#include <algorithm>

#include "core/base/memory_budget.h"

namespace varibatch::server {

std::shared_ptr<void> Workspaces::Admit(Lane lane, Index bytes) {
  absl::ReleasableMutexLock lock(mutex_);
  MemoryBudget::Global().Charge(static_cast<double>(std::max<Index>(0, bytes - Of(lane).bytes())));
  const auto need = Of(lane).needs.insert(bytes);
  FreeSurplus(lane);
  lock.Release();
  return {this, [this, lane, need](void*) {
            const absl::MutexLock lock(mutex_);
            const Index before = Of(lane).bytes();
            Of(lane).needs.erase(need);
            FreeSurplus(lane);
            MemoryBudget::Global().Release(before - Of(lane).bytes());
          }};
}

Workspaces::Lease Workspaces::TryLease(Lane lane) {
  absl::ReleasableMutexLock lock(mutex_);
  OfLane& own = Of(lane);
  if (own.leased == most_in_lane_) return nullptr;
  FreeSurplus(lane);
  if (own.idle.empty()) {
    std::shared_ptr<void> loan;
    if (std::exchange(own.reserved_one_exists, true)) {
      loan = MemoryBudget::Global().Borrow(own.bytes());
      if (!loan) return nullptr;
    }
    own.idle.push_back(std::make_shared<Workspace>(Scratch(), std::move(loan), own.bytes()));
  }
  std::shared_ptr<Workspace> workspace = std::move(own.idle.back());
  own.idle.pop_back();
  ++own.leased;
  lock.Release();
  Scratch* scratch = &workspace->scratch;
  return {scratch, [this, lane, workspace = std::move(workspace)](Scratch*) mutable {
            const absl::MutexLock lock(mutex_);
            workspace->used_lately = true;
            Of(lane).idle.push_back(std::move(workspace));
            --Of(lane).leased;
            FreeSurplus(lane);
          }};
}

// Those that are of another size than the lane's, or whose loan is wanted back.
void Workspaces::FreeSurplus(Lane lane, bool or_unused) {
  OfLane& own = Of(lane);
  for (std::shared_ptr<Workspace>& workspace : own.idle) {
    const bool borrowed = workspace->loan != nullptr;
    if (workspace->bytes != own.bytes() || (borrowed && MemoryBudget::Global().overdrawn()) ||
        (or_unused && !std::exchange(workspace->used_lately, false))) {
      own.reserved_one_exists &= borrowed;
      workspace = nullptr;
    }
  }
  std::erase(own.idle, nullptr);
}

void Workspaces::FreeIdle() {
  const absl::MutexLock lock(mutex_);
  for (const Lane lane : kLanes) FreeSurplus(lane, /*or_unused=*/true);
}

}  // namespace varibatch::server
