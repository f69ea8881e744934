#include "server/rpc/call.h"

#include <cmath>

#include "server/base/current_error.h"
#include "server/base/name.h"
#include "server/monitoring/log.h"
#include "server/rpc/translate.h"

namespace varibatch::server {
namespace {

LogLevel LevelOf(Reason reason) {
  if (reason == Reason::kInternal || reason == Reason::kStorageFailed) return LogLevel::kError;
  const bool routine = reason == Reason::kCancelled || reason == Reason::kShuttingDown ||
                       reason == Reason::kAccessChanged;
  return routine ? LogLevel::kInfo : LogLevel::kWarning;
}

}  // namespace

std::string_view Call::Authorization() const {
  const auto& metadata = context_.client_metadata();
  const auto found = metadata.find("authorization");
  if (found == metadata.end()) return "";
  return {found->second.data(), found->second.size()};
}

void Call::Authorize(const Tokens& tokens, Role needed) {
  needed_ = needed;
  rights_ = tokens.Authenticate(Authorization());
  rights_.Require(needed);
}

std::string Call::About(const std::string& dataset) {
  ValidateName("dataset", dataset);
  if (dataset_.empty()) dataset_ = dataset;
  rights_.Require(needed_, dataset);
  return dataset;
}

std::function<bool()> Call::FollowRights(const CredentialFiles& credentials) const {
  return [&credentials, authorization = std::string(Authorization()), needed = needed_,
          dataset = dataset_, checked = std::shared_ptr<const Credentials>()]() mutable {
    const std::shared_ptr<const Credentials> current = credentials.current();
    try {
      return std::exchange(checked, current) == current ||
             current->tokens.Authenticate(authorization).Allow(needed, dataset);
    } catch (const Error&) {
      return false;
    }
  };
}

Computation Call::NewComputation() const {
  return engine_.NewComputation([this] { return context_.IsCancelled(); });
}

void Call::ThrowIfCancelled() const {
  if (context_.IsCancelled()) throw Cancelled();
}

grpc::Status Call::Conclude(const std::optional<Error>& failure) {
  std::optional<Error> error = failure;
  // The drain cancels computations whose callers still want them.
  if (error && error->reason() == Reason::kCancelled && engine_.gate().closed()) {
    error = ShuttingDown();
  }
  const std::string_view outcome = error ? ReasonName(error->reason()) : "OK";
  grpc::Status status = error ? ToStatus(*error) : grpc::Status::OK;
  if (error) context_.AddTrailingMetadata("varibatch-reason", std::string(outcome));
  engine_.metrics().CallEnded(rpc_, outcome);
  if (!error && !log_success_) return status;
  Log(error ? LevelOf(error->reason()) : LogLevel::kInfo, "call",
      {{"rpc", rpc_},
       {"peer", context_.peer()},
       {"dataset", dataset_},
       {"seconds", std::round(stopwatch_.seconds() * 1e3) / 1e3},
       {"outcome", outcome},
       {"message", status.error_message()}});
  return status;
}

}  // namespace varibatch::server
