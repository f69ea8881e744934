#pragma once

#include <memory>

#include "core/base/types.h"

namespace varibatch::server {

// The memory of one stream's encoded spans, from when they are begun until they have been sent.
// Room for two is reserved, so that one can be computed while the other is sent. Room for more is
// taken only while memory is free. Not thread-safe, but a place may be dropped on any thread.
class Window {
 public:
  // Room for one span, until it is dropped.
  using Place = std::shared_ptr<void>;

  // Throws kMemoryExhausted.
  explicit Window(Index span_bytes);

  // Null if another must be dropped first.
  Place TryTake();

 private:
  static constexpr long kReservedPlaces = 2;

  const Index span_bytes_;
  // Each copy but this is a place that is taken.
  const std::shared_ptr<void> reservation_;
};

}  // namespace varibatch::server
