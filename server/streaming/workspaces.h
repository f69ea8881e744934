#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <set>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "core/plan/draw_context.h"

namespace varibatch::server {

// Streams whose spans are slow never take the last of the memory or of the threads from the others.
enum class Lane : uint8_t { kQuick, kSlow };
constexpr std::array kLanes = {Lane::kQuick, Lane::kSlow};

// The memory in which spans are drawn, which streams share. Each lane has one workspace reserved,
// large enough for any of its streams, so those always get to compute. Further workspaces, and so
// further threads, borrow what memory is free. Thread-safe.
class Workspaces {
 public:
  // A workspace, until it is dropped.
  using Lease = std::shared_ptr<Scratch>;

  explicit Workspaces(int most_in_lane) : most_in_lane_(most_in_lane) {}

  // Keeps the lane's workspaces at least this large until the result is dropped. Throws
  // kMemoryExhausted.
  std::shared_ptr<void> Admit(Lane lane, Index bytes);

  // For a stream that is admitted. Null if it must wait for another lease to end.
  Lease TryLease(Lane lane);

  // Frees the workspaces that nobody has used since the last call.
  void FreeIdle();

 private:
  struct Workspace {
    Scratch scratch;
    // Null for the reserved one.
    std::shared_ptr<void> loan;
    Index bytes = 0;
    bool used_lately = true;
  };
  struct OfLane {
    Index bytes() const { return needs.empty() ? 0 : *needs.rbegin(); }

    // One for each admitted stream.
    std::multiset<Index> needs;
    std::vector<std::shared_ptr<Workspace>> idle;
    int leased = 0;
    bool reserved_one_exists = false;
  };

  OfLane& Of(Lane lane) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return lanes_[static_cast<size_t>(lane)];
  }
  void FreeSurplus(Lane lane, bool or_unused = false) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const int most_in_lane_;
  absl::Mutex mutex_;
  std::array<OfLane, kLanes.size()> lanes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace varibatch::server
