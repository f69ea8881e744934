#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>

#include "absl/synchronization/mutex.h"
#include "core/base/types.h"

namespace varibatch {

// Throws kCancelled once nobody wants the work. May be empty.
using CancellationCheck = std::function<void()>;

// One reader's hold on what the steps of a round share. It keeps its last two of each level. All
// holders of one sequence, such as a job's ranks, share one copy of a round, and the last frees it.
// Thread-safe.
class Rounds {
 public:
  using Value = std::shared_ptr<const void>;
  // A stretch is a part of an epoch, and may be built from what the epoch shares.
  enum class Level : uint8_t { kEpoch, kStretch };

  // The ranks of a job keep in step. Any other reader may be at rounds of its own.
  enum class Reader : bool { kAlone, kRank };

  // `sequence` names all that a round depends on but its number. `bytes` are reserved for the
  // rounds, once for all ranks, so that the turn of a round does not fail for memory.
  Rounds(std::string sequence, Index bytes, Reader reader = Reader::kAlone);

  // Calls `build` unless somebody holds the round. Waits while another thread builds it.
  Value Get(Level level, Index round, const CancellationCheck& check,
            const std::function<Value()>& build);

 private:
  struct Slot;
  static std::shared_ptr<Slot> SlotFor(const std::string& key);

  const std::string sequence_;
  std::shared_ptr<Slot> reservation_;
  absl::Mutex mutex_;
  // By the level and the round's parity.
  std::array<std::shared_ptr<Slot>, 4> held_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace varibatch
