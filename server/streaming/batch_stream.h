#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "core/base/computation.h"
#include "server/base/call_gate.h"
#include "server/monitoring/stopwatch.h"
#include "server/signals/snapshots.h"
#include "server/streaming/batch_feed.h"

namespace varibatch::server {

// A stream's connection to its client. None of these may block or call back into the stream.
// After each Send, the stream waits for OnSent. Close comes last, once, with no Send pending.
class StreamSink {
 public:
  virtual ~StreamSink() = default;

  virtual BatchEncoder encoder() const = 0;
  virtual void SendProgress(const Progress& progress) = 0;
  virtual void SendPlan(const PreparedPlan& plan) = 0;
  virtual void SendBatches(std::vector<std::string> parts) = 0;
  virtual void Close(const std::optional<Error>& failure) = 0;
};

enum class StreamState : uint8_t { kPreparing, kFlowing, kStalled, kEnded };

// One StreamBatches call: progress, then the plan, then batches. Thread-safe.
class BatchStream : public std::enable_shared_from_this<BatchStream> {
 public:
  using ComputationFactory = std::function<Computation(std::function<bool()> abandoned)>;

  BatchStream(CallGate::Ticket ticket, StreamRequest request,
              std::shared_ptr<const Dataset> dataset, StreamSink& sink, Sampling sampling,
              Snapshots& snapshots, const ComputationFactory& new_computation);

  const std::string& dataset_name() const { return request_.dataset; }

  // Prepares the plan on a thread of its own. A pool would not do: a few long preparations, or
  // ranks waiting for one, would fill it and hold up streams that have nothing to prepare.
  void Start();
  void OnSent();
  // Closes as soon as no Send is pending. The first cause given stands.
  void End(Error cause);
  // Called twice a second: reports progress, and notices a stalled reader or a withdrawn token.
  StreamState Tick();

 private:
  void Prepare();
  void Advance();
  std::function<void()> NextAction();

  // First, so that it is given back last.
  const CallGate::Ticket ticket_;
  // For the call itself, and until the plan is ready, for the rows and weights in its request.
  const std::shared_ptr<void> reservation_;
  std::shared_ptr<void> request_reservation_;
  StreamRequest request_;
  const std::shared_ptr<const Dataset> dataset_;
  StreamSink& sink_;
  const BatchEncoder encode_;
  const Sampling sampling_;
  Snapshots& snapshots_;
  std::atomic<bool> ending_ = false;
  Computation computation_;

  absl::Mutex mutex_;
  bool started_ ABSL_GUARDED_BY(mutex_) = false;
  bool progress_due_ ABSL_GUARDED_BY(mutex_) = false;
  bool sent_since_tick_ ABSL_GUARDED_BY(mutex_) = false;
  std::shared_ptr<const PreparedPlan> unsent_plan_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<BatchFeed> feed_ ABSL_GUARDED_BY(mutex_);
  // Runs while a Send is pending.
  std::optional<Stopwatch> sending_ ABSL_GUARDED_BY(mutex_);
  bool stalled_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<Error> failure_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace varibatch::server
