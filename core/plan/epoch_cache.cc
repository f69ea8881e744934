#include "core/plan/epoch_cache.h"

#include <map>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/base/memory_budget.h"
#include "core/base/turn.h"

namespace varibatch {

struct EpochCache::Slot {
  absl::Mutex mutex;
  absl::CondVar built;
  Value value ABSL_GUARDED_BY(mutex);
  bool building ABSL_GUARDED_BY(mutex) = false;
};

std::shared_ptr<EpochCache::Slot> EpochCache::SlotFor(const std::string& key) {
  struct Held {
    absl::Mutex mutex;
    std::map<std::string, std::weak_ptr<Slot>> slots ABSL_GUARDED_BY(mutex);
    size_t sweep_at ABSL_GUARDED_BY(mutex) = 0;
  };
  static absl::NoDestructor<Held> instance;
  Held& held = *instance;
  const absl::MutexLock lock(held.mutex);
  if (held.slots.size() >= held.sweep_at) {
    std::erase_if(held.slots, [](const auto& entry) { return entry.second.expired(); });
    held.sweep_at = 2 * held.slots.size() + 16;
  }
  std::weak_ptr<Slot>& known = held.slots[key];
  std::shared_ptr<Slot> slot = known.lock();
  if (!slot) known = slot = std::make_shared<Slot>();
  return slot;
}

EpochCache::EpochCache(std::string sequence, Index bytes, Reader reader)
    : sequence_(std::move(sequence)) {
  if (bytes == 0) return;
  reservation_ = reader == Reader::kRank ? SlotFor(sequence_) : std::make_shared<Slot>();
  Slot& slot = *reservation_;
  const absl::MutexLock lock(slot.mutex);
  if (!slot.value) slot.value = ReserveMemory(bytes);
}

EpochCache::EpochCache(Index bytes)
    : EpochCache(absl::StrCat(absl::Hex(this)), bytes, Reader::kAlone) {}

EpochCache::Value EpochCache::Get(Level level, Index number, const CancellationCheck& check,
                                  const std::function<Value()>& build) {
  const std::shared_ptr<Slot> slot =
      SlotFor(absl::StrCat(sequence_, "@", static_cast<int>(level), ":", number));
  {
    const absl::MutexLock lock(mutex_);
    held_[2 * static_cast<Index>(level) + number % 2] = slot;
  }
  for (;;) {
    absl::ReleasableMutexLock lock(slot->mutex);
    if (slot->value) return slot->value;
    if (!std::exchange(slot->building, true)) break;
    Turn::GiveUp();
    slot->built.WaitWithTimeout(&slot->mutex, absl::Milliseconds(100));
    lock.Release();
    if (check) check();
  }
  Value value;
  // If the builder's caller leaves, a waiter builds in its place.
  const absl::Cleanup publish = [&] {
    const absl::MutexLock lock(slot->mutex);
    slot->value = value;
    slot->building = false;
    slot->built.SignalAll();
  };
  Turn::Offer();
  return value = build();
}

}  // namespace varibatch
