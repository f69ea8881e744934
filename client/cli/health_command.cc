#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/terminal.h"
#include "client/cpp/connection.h"
#include "grpc/health/v1/health.grpc.pb.h"

namespace varibatch::cli {

void CheckHealth(const client::Options& options) {
  namespace health = grpc::health::v1;
  const client::Connection connection(options);
  bool all_serving = true;
  for (const client::Replica& replica : connection.replicas()) {
    const auto context = connection.NewContext();
    context->set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(5));
    health::HealthCheckResponse response;
    const grpc::Status status =
        health::Health::NewStub(replica.channel)->Check(context.get(), {}, &response);
    all_serving &= response.status() == health::HealthCheckResponse::SERVING;
    Print(absl::StrCat(replica.address, " ",
                       status.ok() ? HealthCheckResponse_ServingStatus_Name(response.status())
                                   : "UNREACHABLE (" + status.error_message() + ")"));
  }
  if (all_serving) return;
  throw client::Error(grpc::StatusCode::UNAVAILABLE,
                      "a server is not serving; check its address and its log");
}

}  // namespace varibatch::cli
