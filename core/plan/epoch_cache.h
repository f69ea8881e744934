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

// One reader's hold on what the steps of an epoch share. It keeps its last two values of each
// level. All holders of one sequence, such as a run's ranks, share one copy of a value, and the
// last frees it. Thread-safe.
class EpochCache {
 public:
  using Value = std::shared_ptr<const void>;
  // A stretch is a part of an epoch, and may be built from what the epoch shares.
  enum class Level : uint8_t { kEpoch, kStretch };

  // The ranks of a run keep in step. Any other reader may be at epochs of its own.
  enum class Reader : bool { kAlone, kRank };

  // `sequence` names all that a value depends on but its number. `bytes` are reserved for the
  // values, once for all ranks, so that the turn of an epoch does not fail for memory.
  EpochCache(std::string sequence, Index bytes, Reader reader);
  // For a trial, which shares its sequence with nobody.
  explicit EpochCache(Index bytes);

  // Calls `build` unless somebody holds the value. Waits while another thread builds it.
  Value Get(Level level, Index number, const CancellationCheck& check,
            const std::function<Value()>& build);

 private:
  struct Slot;
  static std::shared_ptr<Slot> SlotFor(const std::string& key);

  const std::string sequence_;
  std::shared_ptr<Slot> reservation_;
  absl::Mutex mutex_;
  // By the level and the number's parity.
  std::array<std::shared_ptr<Slot>, 4> held_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace varibatch
