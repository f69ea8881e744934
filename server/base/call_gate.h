#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>

#include "absl/synchronization/mutex.h"
#include "core/base/types.h"

namespace varibatch::server {

enum class CallKind : uint8_t { kRead, kWrite };

// Counts the long calls in progress, and turns new ones away at the limit. Thread-safe.
class CallGate {
 public:
  // A call counts for as long as its ticket is held.
  using Ticket = std::shared_ptr<void>;

  explicit CallGate(Index limit) : limit_(limit) {}

  // Throws kLimitExceeded, or kShuttingDown once closed.
  Ticket Enter(CallKind kind);
  void Close() { closed_ = true; }
  bool closed() const { return closed_; }

  void WaitForWrites(std::chrono::seconds patience);
  void WaitForAll();

 private:
  const Index limit_;
  std::atomic<bool> closed_ = false;
  absl::Mutex mutex_;
  Index calls_ ABSL_GUARDED_BY(mutex_) = 0;
  Index writes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace varibatch::server
