#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "core/base/error.h"
#include "core/base/lru_map.h"
#include "core/steps/batches.h"

namespace varibatch::server {

// The batches of a span of steps, or why they could not be drawn.
struct Drawn {
  std::shared_ptr<const Batches> batches;
  std::optional<Error> failure;
};

// Recent spans, so that the ranks of a job compute each batch once between them. Thread-safe.
class SpanCache {
 public:
  using Receiver = std::function<void(const Drawn&)>;

  explicit SpanCache(Index capacity_bytes) : capacity_(capacity_bytes) {}

  // Gives `receive` the span named `key`, calling `draw` if nobody has. If another thread is
  // drawing it, this returns at once and that thread calls `receive`. Neither may throw.
  void Get(const std::string& key, const std::function<Drawn()>& draw, Receiver receive);

  // Drops the least recently used span; false if there is none.
  bool EvictOne();

 private:
  std::vector<Receiver> Complete(const std::string& key, const Drawn& drawn);

  const Index capacity_;
  absl::Mutex mutex_;
  LruMap<std::shared_ptr<const Batches>> spans_ ABSL_GUARDED_BY(mutex_);
  // Who waits for each span that is being drawn.
  std::map<std::string, std::vector<Receiver>> waiting_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace varibatch::server
