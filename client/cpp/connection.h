#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/cpp/watchdog.h"
#include "varibatch/options.h"
#include "varibatch/v1/service.grpc.pb.h"

namespace varibatch::client {

using Stub = v1::VaribatchService::Stub;

struct Replica {
  std::string address;
  std::shared_ptr<grpc::Channel> channel;
  std::unique_ptr<Stub> stub;
};

// A channel to each replica, and the credentials that calls carry. Thread-safe.
class Connection {
 public:
  explicit Connection(Options options);

  const std::vector<Replica>& replicas() const { return replicas_; }
  const Options& options() const { return options_; }
  // A context for one call, with the token.
  std::unique_ptr<grpc::ClientContext> NewContext() const;
  void Warn(const std::string& message) const;

 private:
  friend class Failover;

  Options options_;
  std::vector<Replica> replicas_;
  // Where calls begin, so that they do not all wait for a replica that is known to be down.
  mutable std::atomic<size_t> preferred_ = 0;
};

// For a stream that ended with OK before all of it had come.
inline grpc::Status EndedEarly() {
  return {grpc::StatusCode::UNAVAILABLE, "the stream ended early"};
}

// One try at a call.
struct Attempt {
  Attempt(const Connection& connection, const Replica& replica, Liveness liveness);

  Stub& stub;
  std::unique_ptr<grpc::ClientContext> context;
  Watchdog watchdog;
};

// What a call has achieved, which decides the failures that are worth another attempt.
enum class Standing : uint8_t {
  kNew,
  // It goes on with a job, which had better wait for memory than end.
  kContinuing,
  // It has worked, so any end that is not the server's own word is a break on the way.
  kBegun,
};

// Chooses the replica for each attempt at one call, and decides when to give up.
class Failover {
 public:
  // Moves between all the replicas, or stays with `only`.
  explicit Failover(const Connection& connection, std::optional<size_t> only = std::nullopt)
      : connection_(connection),
        pinned_(only.has_value()),
        replica_(only.value_or(connection.preferred_)) {}

  std::unique_ptr<Attempt> Begin(Liveness liveness) const {
    return std::make_unique<Attempt>(connection_, connection_.replicas_[replica_], liveness);
  }

  // Returns when it is time for the next attempt. Throws if another would be of no use.
  void AfterFailure(const grpc::Status& status, const Attempt& attempt,
                    Standing standing = Standing::kNew);
  // The call has moved on, so the next failure begins a new outage.
  void AfterProgress() {
    failures_ = 0;
    outage_ = {};
  }

  // Repeats call(stub, context) until the status that it returns is OK.
  template <typename Call>
  void Run(const Call& call) {
    while (true) {
      const auto attempt = Begin(Liveness::kAnswersChecks);
      const grpc::Status status = call(attempt->stub, attempt->context.get());
      if (status.ok()) return;
      AfterFailure(status, *attempt);
    }
  }

 private:
  const Connection& connection_;
  bool pinned_;
  size_t replica_;
  size_t failures_ = 0;
  // The silences and the pauses so far, and so none of the time that the caller was away.
  Watchdog::Seconds outage_{};
};

}  // namespace varibatch::client
