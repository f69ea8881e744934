#include "server/streaming/span_cache.h"

namespace varibatch::server {
namespace {

Index BytesOf(const Batches& batches) {
  constexpr Index kBookkeeping = 512;
  return kBookkeeping + 8 * std::ssize(batches.indices) + 4 * std::ssize(batches.weights) +
         8 * (std::ssize(batches.filled) + std::ssize(batches.mmd));
}

}  // namespace

void SpanCache::Get(const std::string& key, const std::function<Drawn()>& draw, Receiver receive) {
  absl::ReleasableMutexLock lock(mutex_);
  if (const auto* span = spans_.Use(key)) {
    const Drawn drawn{span->value, std::nullopt};
    lock.Release();
    receive(drawn);
    return;
  }
  const auto [found, first] = waiting_.try_emplace(key);
  found->second.push_back(std::move(receive));
  if (!first) return;
  lock.Release();
  const Drawn drawn = draw();
  for (const Receiver& receiver : Complete(key, drawn)) receiver(drawn);
}

std::vector<SpanCache::Receiver> SpanCache::Complete(const std::string& key, const Drawn& drawn) {
  const absl::MutexLock lock(mutex_);
  if (!drawn.failure) {
    spans_.Put(key, BytesOf(*drawn.batches)) = drawn.batches;
    while (spans_.bytes() > capacity_) spans_.TakeOldest();
  }
  return std::move(waiting_.extract(key).mapped());
}

bool SpanCache::EvictOne() {
  const absl::MutexLock lock(mutex_);
  return spans_.TakeOldest().has_value();
}

}  // namespace varibatch::server
