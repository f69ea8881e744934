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
  Call(std::string_view rpc, grpc::ServerContextBase& context, Engine& engine,
       const CredentialFiles& credentials)
      : rpc_(rpc), context_(context), engine_(engine), credentials_(credentials) {}

  // Throws unless the caller's token has this role or a higher one.
  void Authorize(Role needed);
  const Rights& rights() const { return rights_; }

  // Checks the name of a dataset that the call is about, and that the caller has the role on it,
  // which is by default the call's. Returns the server's name for it, and counts as a use. The
  // first is kept for the log.
  std::string About(const std::string& dataset, std::optional<Role> needed = std::nullopt);
  // Tells, for as long as the credentials' files live, whether the call would still be allowed.
  std::function<bool()> FollowRights() const;

  // A computation that stops when the caller leaves.
  Computation NewComputation() const;
  // Before a long call changes anything: throws if the caller has left, or lost its rights.
  void Confirm() const;

  // For a call that comes at every training step.
  void LogOnlyFailure() { log_success_ = false; }

  // Logs and counts the outcome, and gives the status to end with.
  grpc::Status Conclude(const std::optional<Error>& failure);

 private:
  std::string_view rpc_;
  grpc::ServerContextBase& context_;
  Engine& engine_;
  const CredentialFiles& credentials_;
  Caller caller_;
  Role needed_ = Role::kAdmin;
  Rights rights_;
  std::string dataset_;
  bool log_success_ = true;
  Stopwatch stopwatch_;
};

}  // namespace varibatch::server
