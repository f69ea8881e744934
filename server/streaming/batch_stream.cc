#include "server/streaming/batch_stream.h"

#include <system_error>
#include <thread>
#include <utility>

#include "core/base/memory_budget.h"
#include "core/plan/method.h"
#include "server/base/current_error.h"
#include "server/monitoring/log.h"

namespace varibatch::server {
namespace {

constexpr double kStallSeconds = 1;
// What gRPC and the stream's own objects take.
constexpr Index kBytesForCall = Index{32} << 10;

Index BytesIn(const SamplerSpec& spec) {
  const Index weights = 8 * std::ssize(spec.target.row_weights);
  return weights +
         (spec.rows ? 8 * std::ssize(spec.rows->indices) + std::ssize(spec.rows->mask) : 0);
}

}  // namespace

BatchStream::BatchStream(CallGate::Ticket ticket, StreamRequest request,
                         std::shared_ptr<const Dataset> dataset, StreamSink& sink,
                         Sampling sampling, Snapshots& snapshots,
                         const ComputationFactory& new_computation)
    : ticket_(std::move(ticket)),
      reservation_(ReserveMemory(kBytesForCall)),
      request_reservation_(ReserveMemory(BytesIn(request.spec))),
      request_(std::move(request)),
      dataset_(std::move(dataset)),
      sink_(sink),
      encode_(sink.encoder()),
      sampling_(sampling),
      snapshots_(snapshots),
      computation_(new_computation([this] { return ending_.load(); })) {}

void BatchStream::Start() {
  {
    const absl::MutexLock lock(mutex_);
    started_ = true;
  }
  try {
    std::thread([self = shared_from_this()] { self->Prepare(); }).detach();
  } catch (const std::system_error&) {
    End({Reason::kLimitExceeded, "the server cannot start another thread; try again later"});
  }
}

void BatchStream::Prepare() try {
  const Stopwatch stopwatch;
  request_.spec.signals = snapshots_.Find(*dataset_, request_.signals);
  const PlanUse use{.report_mmd = request_.report_mmd,
                    .world_size = request_.shard.world_size,
                    .resumed_id = request_.plan_id,
                    .start_step = request_.start_step,
                    .allows_change = request_.allow_plan_change};
  // The rows and the weights in the specification are freed once they have been read.
  const auto plan = PreparedPlan::Of(dataset_, std::exchange(request_.spec, {}), use, computation_);
  request_reservation_ = nullptr;
  sampling_.metrics.PlanPrepared(plan->spec().method->name, stopwatch.seconds());
  const auto on_ready = [weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->Advance();
  };
  auto feed = std::make_shared<BatchFeed>(plan, request_, sampling_, encode_, on_ready);
  // A client in another language may not show them.
  for (const std::string& warning : plan->warnings()) {
    Log(LogLevel::kWarning, "plan_warning",
        {{"dataset", request_.dataset}, {"plan_id", plan->id()}, {"message", warning}});
  }
  {
    const absl::MutexLock lock(mutex_);
    unsent_plan_ = plan;
    feed_ = std::move(feed);
  }
  Advance();
} catch (...) {
  // A computation stops by itself only when the server drains. Any other cause has already been
  // given.
  const Error error = CurrentError();
  End(error.reason() == Reason::kCancelled ? ShuttingDown() : error);
}

void BatchStream::OnSent() {
  {
    const absl::MutexLock lock(mutex_);
    sending_.reset();
    stalled_ = false;
  }
  Advance();
}

void BatchStream::End(Error cause) {
  {
    const absl::MutexLock lock(mutex_);
    if (!ending_.exchange(true)) failure_ = std::move(cause);
  }
  Advance();
}

StreamState BatchStream::Tick() {
  if (request_.is_allowed && !request_.is_allowed()) {
    End({Reason::kAccessChanged, "the token was withdrawn; call again with the current one"});
  }
  absl::ReleasableMutexLock lock(mutex_);
  if (ending_) return StreamState::kEnded;
  if (!std::exchange(sent_since_tick_, false) && !sending_ && request_.report_progress) {
    progress_due_ = true;
    const StreamState state = feed_ ? StreamState::kFlowing : StreamState::kPreparing;
    lock.Release();
    Advance();
    return state;
  }
  if (!feed_) return StreamState::kPreparing;
  if (!sending_ || sending_->seconds() < kStallSeconds) return StreamState::kFlowing;
  if (!std::exchange(stalled_, true)) sampling_.metrics.StreamStalled();
  return StreamState::kStalled;
}

void BatchStream::Advance() {
  // The sink may drop its reference to this stream as soon as it has been called.
  const auto self = shared_from_this();
  if (const auto action = NextAction()) action();
}

// Decides under the lock what to tell the sink, which is then done outside it.
std::function<void()> BatchStream::NextAction() {
  const absl::MutexLock lock(mutex_);
  if (!started_ || sending_ || closed_) return nullptr;
  if (!ending_ && feed_ && !unsent_plan_) {
    BatchFeed::Delivery delivery = feed_->Take();
    if (!delivery.parts.empty()) {
      sending_.emplace();
      sent_since_tick_ = true;
      progress_due_ = false;
      return [this, parts = std::move(delivery.parts)]() mutable {
        sink_.SendBatches(std::move(parts));
      };
    }
    ending_ = delivery.ended;
    failure_ = delivery.failure;
  }
  if (ending_) {
    closed_ = true;
    if (feed_) std::exchange(feed_, nullptr)->Abandon();
    return [this, failure = failure_] { sink_.Close(failure); };
  }
  if (unsent_plan_) {
    sending_.emplace();
    sent_since_tick_ = true;
    progress_due_ = false;
    return [this, plan = std::move(unsent_plan_)] { sink_.SendPlan(*plan); };
  }
  if (!std::exchange(progress_due_, false)) return nullptr;
  sending_.emplace();
  return [this, progress = feed_ ? Progress{"computing batches"} : computation_.progress()] {
    sink_.SendProgress(progress);
  };
}

}  // namespace varibatch::server
