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
#include "core/plan/epoch_cache.h"
#include "core/steps/batches.h"

namespace varibatch::server {

// The batches of a span of steps, or why they could not be drawn.
struct Drawn {
  std::shared_ptr<const Batches> batches;
  std::optional<Error> failure;
};

// Recent spans, so that the ranks of a job compute each batch once between them. They are kept as
// far as the memory budget has room. Thread-safe.
class SpanCache {
 public:
  // Neither may throw.
  struct Receiver {
    std::function<bool()> has_left;
    std::function<void(const Drawn&)> take;
  };
  // Gives what the check throws as its failure.
  using Draw = std::function<Drawn(const CancellationCheck&)>;

  explicit SpanCache(Index capacity_bytes) : capacity_(capacity_bytes) {}

  // Gives `receiver` the span named `key`, calling `draw` if nobody has. If another thread is
  // drawing it, this returns at once and that thread delivers it. The drawing is cancelled once all
  // its receivers have left.
  void Get(const std::string& key, const Draw& draw, const Receiver& receiver);

  // Drops the least recently used span; false if there is none.
  bool EvictOne();

 private:
  struct Kept {
    std::shared_ptr<const Batches> batches;
    std::shared_ptr<void> reservation;
  };

  bool IsWanted(const std::string& key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Keep(const std::string& key, std::shared_ptr<const Batches> batches);

  const Index capacity_;
  absl::Mutex mutex_;
  LruMap<Kept> spans_ ABSL_GUARDED_BY(mutex_);
  // Who waits for each span that is being drawn.
  std::map<std::string, std::vector<Receiver>> waiting_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace varibatch::server
