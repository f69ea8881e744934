#include "server/streaming/span_cache.h"

#include <algorithm>

#include "core/base/memory_budget.h"
#include "server/base/current_error.h"

namespace varibatch::server {
namespace {

Index BytesOf(const Batches& batches) {
  constexpr Index kBookkeeping = 512;
  return kBookkeeping + 8 * std::ssize(batches.indices) + 4 * std::ssize(batches.weights) +
         8 * (std::ssize(batches.filled) + std::ssize(batches.mmd));
}

}  // namespace

void SpanCache::Get(const std::string& key, const Draw& draw, const Receiver& receiver) {
  absl::ReleasableMutexLock lock(mutex_);
  if (const auto* span = spans_.Use(key)) {
    const Kept kept = span->value;
    lock.Release();
    receiver.take({kept.batches, std::nullopt});
    return;
  }
  const auto [found, first] = waiting_.try_emplace(key);
  found->second.push_back(receiver);
  if (!first) return;
  lock.Release();
  const CancellationCheck check = [&] {
    if (!receiver.has_left()) return;
    const absl::MutexLock checking(mutex_);
    if (!IsWanted(key)) throw Cancelled();
  };
  for (;;) {
    const Drawn drawn = draw(check);
    if (drawn.batches) Keep(key, drawn.batches);
    absl::ReleasableMutexLock ending(mutex_);
    // Somebody may have come just after the last one left.
    if (drawn.failure && drawn.failure->reason() == Reason::kCancelled && IsWanted(key)) continue;
    const auto waited = waiting_.extract(key);
    ending.Release();
    for (const Receiver& each : waited.mapped()) each.take(drawn);
    return;
  }
}

bool SpanCache::IsWanted(const std::string& key) {
  return !std::ranges::all_of(waiting_.at(key), [](const Receiver& one) { return one.has_left(); });
}

void SpanCache::Keep(const std::string& key, std::shared_ptr<const Batches> batches) try {
  const Index bytes = BytesOf(*batches);
  if (bytes > capacity_) return;
  Kept kept{std::move(batches), ReserveMemory(bytes)};
  const absl::MutexLock lock(mutex_);
  spans_.Put(key, bytes) = std::move(kept);
  while (spans_.bytes() > capacity_) spans_.TakeOldest();
} catch (const Error&) {
  // With no memory to keep it in, a later rank draws it again.
  return;
}

bool SpanCache::EvictOne() {
  const absl::MutexLock lock(mutex_);
  return spans_.TakeOldest().has_value();
}

}  // namespace varibatch::server
