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

using Provider = grpc::experimental::InMemoryCertificateProvider;

absl::Status Install(const Certificates& texts, Provider& certificates) {
  if (texts.server_cert.empty()) return absl::OkStatus();
  absl::Status status = certificates.UpdateIdentityKeyCertPair(
      std::vector<grpc::experimental::IdentityKeyOrSignerCertPair>{
          {texts.server_key, texts.server_cert}});
  if (!texts.client_ca.empty()) status.Update(certificates.UpdateRoot(texts.client_ca));
  return status;
}

std::shared_ptr<grpc::ServerCredentials> TransportOf(
    const Certificates& texts, const std::shared_ptr<Provider>& certificates) {
  if (texts.server_cert.empty()) return grpc::InsecureServerCredentials();
  if (const absl::Status status = Install(texts, *certificates); !status.ok()) {
    Fail(Reason::kInvalidData, "gRPC refuses the certificates: ", status.message());
  }
  auto options = *grpc::experimental::TlsServerCredentialsOptions::Create(certificates);
  if (!texts.client_ca.empty()) {
    options.set_root_certificate_provider(certificates);
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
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
  Running(Engine& engine, const CredentialFiles& credentials) : service(engine, credentials) {}

  Service service;
  std::shared_ptr<Provider> certificates = std::make_shared<Provider>();
  std::unique_ptr<grpc::Server> server;
};

Listener::Listener(const std::string& address, const CredentialFiles& credentials, Engine& engine)
    : engine_(engine) {
  const bool is_socket = address.starts_with("unix:");
  const std::string host = is_socket ? "" : HostOf(address);
  static absl::once_flag once;
  absl::call_once(once, SetUpGrpc);
  running_ = std::make_unique<Running>(engine, credentials);
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(
      address, TransportOf(credentials.current()->certificates, running_->certificates), &port);
  builder.RegisterService(&running_->service);
  builder.SetMaxReceiveMessageSize(kLargestRequest);
  // Otherwise a second server on this port would silently take half of the connections.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kShortestPingGapMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMs);
  // Otherwise any ping that goes unanswered for a minute ends the connection.
  builder.AddChannelArgument("grpc.http2.ping_timeout_ms", kKeepaliveMs);
  running_->server = builder.BuildAndStart();
  if (!running_->server || port == 0) {
    Fail(Reason::kInvalidRequest, "cannot listen on ", address,
         "; the port may be in use or the host not this machine's, so give --listen another");
  }
  running_->server->GetHealthCheckService()->SetServingStatus(
      v1::VaribatchService::service_full_name(), true);
  address_ = is_socket ? address : absl::StrCat(host, ":", port);
}

Listener::~Listener() {
  Drain(std::chrono::seconds(0));
  running_->server->Shutdown(std::chrono::system_clock::now() + kLastWords);
}

void Listener::Use(const Credentials& credentials) {
  if (const absl::Status status = Install(credentials.certificates, *running_->certificates);
      !status.ok()) {
    Log(LogLevel::kError, "credentials_refused", {{"message", status.message()}});
    return;
  }
  Log(LogLevel::kInfo, "credentials_replaced");
}

void Listener::Drain(std::chrono::seconds patience) {
  running_->server->GetHealthCheckService()->Shutdown();
  engine_.Drain(patience);
}

}  // namespace varibatch::server
