#include "core/base/structure_cache.h"

#include "core/base/computation.h"

namespace varibatch {
namespace {

// Small structures never exhaust the memory budget, so their number is bounded too.
constexpr Index kMostEntries = 1024;

}  // namespace

StructureCache::Value StructureCache::Get(const std::string& key, Computation& computation,
                                          const std::function<Value()>& build) {
  absl::ReleasableMutexLock lock(mutex_);
  while (const auto* found = entries_.Peek(key)) {
    const std::shared_ptr<Entry> entry = found->value;
    WaitForBuilder(*entry, computation);
    if (entry->refusal) throw *entry->refusal;
    if (entry->value) {
      entries_.Use(key);
      return entry->value;
    }
  }
  // No size: a structure's buffers are charged to the MemoryBudget.
  const auto entry = entries_.Put(key, 0) = std::make_shared<Entry>();
  entry->builder = &computation;
  const bool crowded = entries_.size() > kMostEntries;
  lock.Release();
  if (crowded) EvictOne();
  try {
    Value value = build();
    EndBuild(key, *entry, value, std::nullopt);
    return value;
  } catch (const Error& error) {
    // A cancellation is the builder's own affair: a waiter then builds in its place.
    const bool shared = error.reason() != Reason::kCancelled;
    EndBuild(key, *entry, nullptr, shared ? std::optional(error) : std::nullopt);
    throw;
  } catch (...) {
    EndBuild(key, *entry, nullptr, std::nullopt);
    throw;
  }
}

void StructureCache::WaitForBuilder(Entry& entry, Computation& computation) {
  if (entry.builder == nullptr) return;
  const auto depend = [&entry](int change) {
    entry.waiters += change;
    entry.builder->dependants_ += change;
  };
  depend(1);
  while (entry.builder != nullptr) {
    if (computation.cancelled()) {
      depend(-1);
      Fail(Reason::kCancelled, "the call was cancelled");
    }
    computation.set_progress(entry.builder->progress());
    built_.WaitWithTimeout(&mutex_, absl::Milliseconds(100));
  }
}

void StructureCache::EndBuild(const std::string& key, Entry& entry, Value value,
                              std::optional<Error> refusal) {
  const absl::MutexLock lock(mutex_);
  entry.builder->dependants_ -= entry.waiters;
  entry.builder = nullptr;
  entry.value = std::move(value);
  entry.refusal = std::move(refusal);
  if (entry.value) {
    entries_.Use(key);
    ++builds_;
  } else {
    entries_.Take(key);
  }
  built_.SignalAll();
}

bool StructureCache::EvictOne(std::string_view containing) {
  std::optional<LruMap<std::shared_ptr<Entry>>::Entry>
      evicted;  // Freed after the lock is released.
  const absl::MutexLock lock(mutex_);
  evicted = entries_.TakeOldest([&](const auto& candidate) {
    return candidate.value->value.use_count() == 1 &&
           candidate.key.find(containing) != std::string::npos;
  });
  return evicted.has_value();
}

Index StructureCache::builds() const {
  const absl::MutexLock lock(mutex_);
  return builds_;
}

}  // namespace varibatch
