#include "server/rpc/listener.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "absl/base/call_once.h"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/numbers.h"
#include "grpc/health/v1/health.pb.h"
#include "server/monitoring/log.h"
#include "server/rpc/service.h"

namespace varibatch::server {
namespace {

// Room for a custom target over 16 million rows.
constexpr int kLargestRequest = 128 << 20;
// Clients may ping every 10 s; the rest is room for pings that bunch up on the way.
constexpr int kShortestPingGapMs = 5'000;
// Frees what a vanished client held. One that was only frozen resumes when it wakes.
constexpr int kKeepaliveMs = 300'000;
// Time for the last statuses to leave. A stalled reader never takes its own, and sees the
// connection close instead, which is UNAVAILABLE too.
constexpr std::chrono::milliseconds kLastWords{500};

// Puts what gRPC and protobuf have to say into the server's log.
class LibraryLog : public absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    if (entry.log_severity() < absl::LogSeverity::kWarning) return;
    Log(entry.log_severity() == absl::LogSeverity::kFatal ? LogLevel::kError : LogLevel::kWarning,
        "grpc", {{"message", entry.text_message()}});
  }
};

void SetUpGrpc() {
  static auto* const log = new LibraryLog;
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(log);
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  // Reflection lists the health service, but can describe it only with this linked in.
  google::protobuf::LinkMessageReflection<grpc::health::v1::HealthCheckRequest>();
}

std::shared_ptr<grpc::ServerCredentials> TransportOf(const Credentials& credentials) {
  if (credentials.server_cert.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      credentials.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                    : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = credentials.client_ca;
  options.pem_key_cert_pairs.push_back({credentials.server_key, credentials.server_cert});
  return grpc::SslServerCredentials(options);
}

// gRPC would take a missing port for 443, and wrap one that is too large.
std::string HostOf(const std::string& address) {
  const size_t colon = address.rfind(':');
  if (uint32_t port = 0; colon == std::string::npos || colon == 0 ||
                         !absl::SimpleAtoi(address.substr(colon + 1), &port) || port > 65535) {
    Fail(Reason::kInvalidRequest, "cannot listen on '", address,
         "'; give --listen as HOST:PORT, such as 127.0.0.1:50051 or 0.0.0.0:50051");
  }
  return address.substr(0, colon);
}

}  // namespace

struct Listener::Running {
  Running(Engine& engine, const Tokens& tokens) : service(engine, tokens) {}

  Service service;
  std::unique_ptr<grpc::Server> server;
};

Listener::Listener(const std::string& address, const Credentials& credentials, Engine& engine)
    : engine_(engine) {
  const std::string host = HostOf(address);
  static absl::once_flag once;
  absl::call_once(once, SetUpGrpc);
  running_ = std::make_unique<Running>(engine, credentials.tokens);
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address, TransportOf(credentials), &port);
  builder.RegisterService(&running_->service);
  builder.SetMaxReceiveMessageSize(kLargestRequest);
  // Otherwise a second server on this port would silently take half of the connections.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kShortestPingGapMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMs);
  running_->server = builder.BuildAndStart();
  if (!running_->server || port == 0) {
    Fail(Reason::kInvalidRequest, "cannot listen on ", address,
         "; the port may be in use or the host not this machine's, so give --listen another");
  }
  running_->server->GetHealthCheckService()->SetServingStatus(
      v1::VaribatchService::service_full_name(), true);
  address_ = absl::StrCat(host, ":", port);
  WarnIfExposed(address_, credentials);
}

Listener::~Listener() { Drain(std::chrono::seconds(0)); }

void Listener::Drain(std::chrono::seconds patience) {
  if (!running_) return;
  running_->server->GetHealthCheckService()->Shutdown();
  engine_.Drain(patience);
  running_->server->Shutdown(std::chrono::system_clock::now() + kLastWords);
  running_ = nullptr;
}

}  // namespace varibatch::server
