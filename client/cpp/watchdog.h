#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <future>
#include <memory>
#include <thread>

namespace varibatch::client {

// How a server that is working on a call shows that it is there.
enum class Liveness : uint8_t {
  // It answers health checks, which the watchdog sends when the call takes long.
  kAnswersChecks,
  // It sends messages, which the caller awaits between Expect and Hear.
  kSendsProgress,
};

// Cancels one call once its server has been silent for too long. Time is counted in small steps,
// so that what this process spends suspended counts as one of them.
class Watchdog {
 public:
  using Seconds = std::chrono::duration<double>;

  Watchdog(std::shared_ptr<grpc::Channel> channel, grpc::ClientContext& call, Seconds patience,
           Liveness liveness);
  ~Watchdog() { ended_.set_value(); }

  void Expect() { ++turns_; }
  void Hear() { ++turns_; }

  // How long the server has now been awaited in vain.
  Seconds silence() const { return kStep * silent_steps_.load(); }
  bool gave_up() const { return gave_up_; }

 private:
  static constexpr std::chrono::milliseconds kStep{200};

  void Watch(const std::future<void>& ended);

  const std::shared_ptr<grpc::Channel> channel_;
  grpc::ClientContext& call_;
  const Seconds patience_;
  const Liveness liveness_;
  // Odd while the caller waits.
  std::atomic<uint64_t> turns_;
  std::atomic<int64_t> silent_steps_ = 0;
  std::atomic<bool> gave_up_ = false;
  std::promise<void> ended_;
  std::jthread thread_;
};

}  // namespace varibatch::client
