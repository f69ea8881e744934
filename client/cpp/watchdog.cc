#include "client/cpp/watchdog.h"

#include <grpcpp/completion_queue.h>
#include <grpcpp/generic/generic_stub.h>

#include <optional>
#include <utility>

namespace varibatch::client {
namespace {

// A health check in flight. It is in raw bytes, so that users need not link the health messages.
class HealthCheck {
 public:
  explicit HealthCheck(const std::shared_ptr<grpc::Channel>& channel) : stub_(channel) {
    const grpc::Slice empty;
    call_ = stub_.PrepareUnaryCall(&context_, "/grpc.health.v1.Health/Check",
                                   grpc::ByteBuffer(&empty, 1), &queue_);
    call_->StartCall();
    call_->Finish(&reply_, &status_, this);
  }
  HealthCheck(const HealthCheck&) = delete;
  HealthCheck& operator=(const HealthCheck&) = delete;
  ~HealthCheck() {
    context_.TryCancel();
    queue_.Shutdown();
    while (queue_.Next(&tag_, &ok_)) continue;
  }

  bool Ended() {
    return queue_.AsyncNext(&tag_, &ok_, gpr_inf_past(GPR_CLOCK_MONOTONIC)) ==
           grpc::CompletionQueue::GOT_EVENT;
  }
  // A proxy that refuses the check says nothing against the server.
  bool answered() const { return status_.error_code() != grpc::StatusCode::UNAVAILABLE; }

 private:
  grpc::GenericStub stub_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> call_;
  grpc::ByteBuffer reply_;
  grpc::Status status_;
  void* tag_ = nullptr;
  bool ok_ = false;
};

}  // namespace

Watchdog::Watchdog(std::shared_ptr<grpc::Channel> channel, grpc::ClientContext& call,
                   Seconds patience, Liveness liveness)
    : channel_(std::move(channel)),
      call_(call),
      patience_(patience),
      liveness_(liveness),
      turns_(liveness == Liveness::kAnswersChecks ? 1 : 0),
      thread_([this, ended = ended_.get_future()] { Watch(ended); }) {}

void Watchdog::Watch(const std::future<void>& ended) {
  constexpr std::chrono::seconds kCheckAfter{1};
  std::optional<HealthCheck> check;
  for (uint64_t before = turns_; ended.wait_for(kStep) == std::future_status::timeout;) {
    const uint64_t now = turns_;
    bool heard = std::exchange(before, now) != now || now % 2 == 0;
    if (check && check->Ended()) {
      heard |= check->answered();
      check.reset();
    }
    silent_steps_ = heard ? 0 : silent_steps_ + 1;
    if (silence() >= patience_) {
      gave_up_ = true;
      call_.TryCancel();
      return;
    }
    if (liveness_ == Liveness::kAnswersChecks && !check && silence() >= kCheckAfter) {
      check.emplace(channel_);
    }
  }
}

}  // namespace varibatch::client
