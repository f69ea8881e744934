#include "core/plan/rounds.h"

#include <map>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "core/base/memory_budget.h"

namespace varibatch {

struct Rounds::Slot {
  absl::Mutex mutex;
  Value value ABSL_GUARDED_BY(mutex);
};

std::shared_ptr<Rounds::Slot> Rounds::SlotFor(const std::string& key) {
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

Rounds::Rounds(std::string sequence, Index bytes) : sequence_(std::move(sequence)) {
  if (bytes == 0) return;
  reservation_ = SlotFor(sequence_);
  Slot& slot = *reservation_;
  const absl::MutexLock lock(slot.mutex);
  if (!slot.value) slot.value = ReserveMemory(bytes);
}

Rounds::Value Rounds::Get(Level level, Index round, const std::function<Value()>& build) {
  const std::shared_ptr<Slot> slot =
      SlotFor(absl::StrCat(sequence_, "@", static_cast<int>(level), ":", round));
  {
    const absl::MutexLock lock(mutex_);
    held_[2 * static_cast<Index>(level) + round % 2] = slot;
  }
  const absl::MutexLock lock(slot->mutex);
  if (!slot->value) slot->value = build();
  return slot->value;
}

}  // namespace varibatch
