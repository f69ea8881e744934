#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "core/prepare/prepared_plan.h"
#include "server/monitoring/metrics.h"
#include "server/streaming/fair_pool.h"
#include "server/streaming/span_cache.h"
#include "server/streaming/stream_request.h"
#include "server/streaming/window.h"

namespace varibatch::server {

// What all streams share.
struct Sampling {
  FairPool& pool;
  SpanCache& spans;
  Metrics& metrics;
};

// A shard's part of some of the batches, as bytes. Such bytes, joined, make a valid message.
using BatchEncoder = std::string (*)(RankSlicer& slicer, StepRange steps);

// Computes and encodes one stream's batches on the sampling threads, several spans at once, and
// hands them over in order. It keeps a bounded window ahead of its reader and then rests. All the
// memory that it cannot do without is reserved when it is made. Thread-safe.
class BatchFeed : public std::enable_shared_from_this<BatchFeed> {
 public:
  struct Delivery {
    // One message's worth, or nothing.
    std::vector<std::string> parts;
    // Set only when there are no parts: nothing more will come.
    bool ended = false;
    std::optional<Error> failure;
  };

  // `on_ready` is called, from a sampling thread, when Take may have something new. Throws
  // kMemoryExhausted.
  BatchFeed(std::shared_ptr<const PreparedPlan> plan, const StreamRequest& request,
            Sampling sampling, BatchEncoder encode, std::function<void()> on_ready);

  // Returns what is ready, without waiting, and has more computed. What it returned before must
  // have been sent.
  Delivery Take();

  // Cuts short what is being computed for this stream alone. Let go of the feed afterwards.
  void Abandon() { abandoned_ = true; }

 private:
  struct Part {
    std::string bytes;
    Index batches = 0;
  };
  // This stream's steps within one span.
  struct Slot {
    StepRange steps;
    // Empty until they are ready, and after a failure.
    std::deque<Part> parts;
    std::optional<Error> failure;
    Window::Place place;
  };

  void RequestThread() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ComputeNextSpan(Scratch& scratch);
  Drawn Draw(StepRange steps, const CancellationCheck& check, Scratch& scratch) const;
  void Fill(Slot& slot, const Drawn& drawn);

  const std::shared_ptr<const PreparedPlan> plan_;
  const Shard shard_;
  const bool report_mmd_;
  const Sampling sampling_;
  const BatchEncoder encode_;
  const std::function<void()> on_ready_;
  const std::shared_ptr<FairPool::Account> account_;
  // At most, in memory and on the wire alike.
  const Index batch_bytes_;
  std::shared_ptr<void> admission_;
  std::atomic<bool> abandoned_ = false;

  absl::Mutex mutex_;
  // The steps that no slot has yet.
  StepRange remaining_ ABSL_GUARDED_BY(mutex_);
  Window window_ ABSL_GUARDED_BY(mutex_);
  // For the span that waits for a thread, if one does, and for those that are being sent.
  Window::Place next_place_ ABSL_GUARDED_BY(mutex_);
  std::vector<Window::Place> sending_ ABSL_GUARDED_BY(mutex_);
  std::deque<std::shared_ptr<Slot>> slots_ ABSL_GUARDED_BY(mutex_);
  Index ready_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool begun_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace varibatch::server
