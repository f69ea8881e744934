#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"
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
  struct Entry {
    // Null while it is being drawn.
    std::shared_ptr<const Batches> batches;
    std::vector<Receiver> receivers;
    std::list<std::string>::iterator recency;
  };

  std::vector<Receiver> Complete(const std::string& key, const Drawn& drawn);
  void DropOldest();

  const Index capacity_;
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  // The keys of drawn spans, oldest first.
  std::list<std::string> recency_;
  Index bytes_ = 0;
};

}  // namespace varibatch::server
