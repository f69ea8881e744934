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

Caller CallerOf(const grpc::ServerContextBase& context, bool with_chain) {
  Caller caller;
  const auto& metadata = context.client_metadata();
  if (const auto found = metadata.find("authorization"); found != metadata.end())
    caller.authorization.assign(found->second.data(), found->second.size());
  if (!with_chain) return caller;
  for (const char* property : {"x509_pem_cert", "x509_pem_cert_chain"}) {
    for (const grpc::string_ref& text : context.auth_context()->FindPropertyValues(property))
      caller.chain.append(text.data(), text.size());
  }
  return caller;
}

}  // namespace

void Call::Authorize(Role needed) {
  const std::shared_ptr<const Credentials> credentials = credentials_.current();
  needed_ = needed;
  caller_ = CallerOf(context_, !credentials->certificates.client_ca.empty());
  rights_ = credentials->Admit(caller_);
  rights_.Require(needed);
}

std::string Call::About(const std::string& dataset, std::optional<Role> needed) {
  ValidateName("dataset", dataset);
  if (dataset_.empty()) dataset_ = dataset;
  needed_ = needed.value_or(needed_);
  rights_.Require(needed_, dataset);
  std::string stored = rights_.StoredName(dataset);
  engine_.registry().Touch(stored);
  return stored;
}

std::function<bool()> Call::FollowRights() const {
  return [&files = credentials_, caller = caller_, needed = needed_, dataset = dataset_,
          checked = std::shared_ptr<const Credentials>()]() mutable {
    const std::shared_ptr<const Credentials> current = files.current();
    try {
      return std::exchange(checked, current) == current ||
             current->Admit(caller).Allow(needed, dataset);
    } catch (const Error&) {
      return false;
    }
  };
}

Computation Call::NewComputation() const {
  return engine_.NewComputation([this] { return context_.IsCancelled(); });
}

void Call::Confirm() const {
  if (context_.IsCancelled()) throw Cancelled();
  credentials_.current()->Admit(caller_).Require(needed_, dataset_);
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
