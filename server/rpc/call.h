#pragma once

#include <grpcpp/server_context.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "server/access/credentials.h"
#include "server/engine.h"
#include "server/monitoring/stopwatch.h"

namespace varibatch::server {

// What every RPC does first and last.
class Call {
 public:
  Call(std::string_view rpc, grpc::ServerContextBase& context, Engine& engine)
      : rpc_(rpc), context_(context), engine_(engine) {}

  // Throws unless the caller's token has this role or a higher one.
  void Authorize(const Tokens& tokens, Role needed);

  // Checks the name of a dataset that the call is about, and that the caller has the role on it.
  // The first is kept for the log.
  std::string About(const std::string& dataset);
  bool MayUse(const std::string& dataset) const { return rights_.Allow(needed_, dataset); }
  // Tells, for as long as `credentials` live, whether the call would still be allowed.
  std::function<bool()> FollowRights(const CredentialFiles& credentials) const;

  // A computation that stops when the caller leaves.
  Computation NewComputation() const;
  void ThrowIfCancelled() const;

  // For a call that comes at every training step.
  void LogOnlyFailure() { log_success_ = false; }

  // Logs and counts the outcome, and gives the status to end with.
  grpc::Status Conclude(const std::optional<Error>& failure);

 private:
  std::string_view Authorization() const;

  std::string_view rpc_;
  grpc::ServerContextBase& context_;
  Engine& engine_;
  Role needed_ = Role::kAdmin;
  Rights rights_;
  std::string dataset_;
  bool log_success_ = true;
  Stopwatch stopwatch_;
};

}  // namespace varibatch::server
