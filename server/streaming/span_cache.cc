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
  std::unique_lock lock(mutex_);
  const auto [found, first] = entries_.try_emplace(key);
  Entry& entry = found->second;
  if (entry.batches) {
    recency_.splice(recency_.end(), recency_, entry.recency);
    const Drawn drawn{entry.batches, std::nullopt};
    lock.unlock();
    receive(drawn);
    return;
  }
  entry.receivers.push_back(std::move(receive));
  if (!first) return;
  lock.unlock();
  const Drawn drawn = draw();
  for (const Receiver& receiver : Complete(key, drawn)) receiver(drawn);
}

std::vector<SpanCache::Receiver> SpanCache::Complete(const std::string& key, const Drawn& drawn) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_.at(key);
  std::vector<Receiver> receivers = std::move(entry.receivers);
  if (drawn.failure) {
    entries_.erase(key);
    return receivers;
  }
  entry.batches = drawn.batches;
  entry.recency = recency_.insert(recency_.end(), key);
  bytes_ += BytesOf(*drawn.batches);
  while (bytes_ > capacity_) DropOldest();
  return receivers;
}

bool SpanCache::EvictOne() {
  const std::scoped_lock lock(mutex_);
  if (recency_.empty()) return false;
  DropOldest();
  return true;
}

void SpanCache::DropOldest() {
  bytes_ -= BytesOf(*entries_.extract(recency_.front()).mapped().batches);
  recency_.pop_front();
}

}  // namespace varibatch::server
