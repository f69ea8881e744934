#include "core/base/structure_cache.h"

#include <chrono>

#include "core/base/job.h"

namespace varibatch {
namespace {

// Small structures never exhaust the memory budget, so their number is bounded too.
constexpr size_t kMostEntries = 1024;

}  // namespace

StructureCache::Value StructureCache::Get(const std::string& key, Job& job,
                                          const std::function<Value()>& build) {
  std::unique_lock lock(mutex_);
  while (entries_.contains(key)) {
    const std::shared_ptr<Entry> entry = entries_[key];
    WaitForBuilder(*entry, job, lock);
    if (entry->refusal) throw *entry->refusal;
    if (entry->value) {
      entry->last_use = ++clock_;
      return entry->value;
    }
  }
  const auto entry = entries_[key] = std::make_shared<Entry>();
  entry->builder = &job;
  const bool crowded = entries_.size() > kMostEntries;
  lock.unlock();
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

void StructureCache::WaitForBuilder(Entry& entry, Job& job, std::unique_lock<std::mutex>& lock) {
  if (entry.builder == nullptr) return;
  const auto depend = [&entry](int change) {
    entry.waiters += change;
    entry.builder->dependants_ += change;
  };
  depend(1);
  while (entry.builder != nullptr) {
    if (job.cancelled()) {
      depend(-1);
      Fail(Reason::kCancelled, "the call was cancelled");
    }
    job.set_progress(entry.builder->progress());
    built_.wait_for(lock, std::chrono::milliseconds(100));
  }
}

void StructureCache::EndBuild(const std::string& key, Entry& entry, Value value,
                              std::optional<Error> refusal) {
  const std::scoped_lock lock(mutex_);
  entry.builder->dependants_ -= entry.waiters;
  entry.builder = nullptr;
  entry.value = std::move(value);
  entry.refusal = std::move(refusal);
  entry.last_use = ++clock_;
  if (entry.value) {
    ++builds_;
  } else {
    entries_.erase(key);
  }
  built_.notify_all();
}

bool StructureCache::EvictOne(std::string_view containing) {
  std::shared_ptr<Entry> evicted;  // Freed after the lock is released.
  const std::scoped_lock lock(mutex_);
  auto oldest = entries_.end();
  for (auto it = entries_.begin(); it != entries_.end(); ++it) {
    const Entry& entry = *it->second;
    if (entry.value.use_count() != 1 || it->first.find(containing) == std::string::npos) continue;
    if (oldest == entries_.end() || entry.last_use < oldest->second->last_use) oldest = it;
  }
  if (oldest == entries_.end()) return false;
  evicted = std::move(oldest->second);
  entries_.erase(oldest);
  return true;
}

Index StructureCache::builds() const {
  const std::scoped_lock lock(mutex_);
  return builds_;
}

}  // namespace varibatch
