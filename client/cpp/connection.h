#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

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

 private:
  friend class Failover;

  Options options_;
  std::vector<Replica> replicas_;
  // Where calls begin, so that they do not all wait for a replica that is known to be down.
  mutable std::atomic<size_t> preferred_ = 0;
};

// Readies a call to get its specification's revision: if it pins none, the resumed plan's or else
// the newest. A server from before revisions refuses the field, so the first is asked for by
// leaving it out.
template <typename Request>
Request WithRevisionAsked(Request request, grpc::ClientContext& context) {
  if (!request.spec().has_revision()) context.AddMetadata("varibatch-revision", "newest");
  if (request.spec().revision() == 1) request.mutable_spec()->clear_revision();
  return request;
}

// Chooses the replica for each attempt at one call, and decides when to give up.
class Failover {
 public:
  // Moves between all the replicas, or stays with `only`.
  explicit Failover(const Connection& connection, std::optional<size_t> only = std::nullopt)
      : connection_(connection),
        pinned_(only.has_value()),
        replica_(only.value_or(connection.preferred_)) {}

  Stub& stub() const { return *connection_.replicas_[replica_].stub; }

  // Returns when it is time for the next attempt. Throws if another would be of no use.
  void AfterFailure(const grpc::Status& status, const grpc::ClientContext& context);
  // The call has moved on, so the next failure begins a new outage.
  void AfterProgress() { failures_ = 0; }

  // Repeats attempt(stub, context) until the status that it returns is OK.
  template <typename Attempt>
  void Run(const Attempt& attempt) {
    while (true) {
      const auto context = connection_.NewContext();
      const grpc::Status status = attempt(stub(), context.get());
      if (status.ok()) return;
      AfterFailure(status, *context);
    }
  }

 private:
  const Connection& connection_;
  bool pinned_;
  size_t replica_;
  size_t failures_ = 0;
  std::chrono::steady_clock::time_point outage_began_;
};

}  // namespace varibatch::client
