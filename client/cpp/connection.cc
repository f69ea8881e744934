#include "client/cpp/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <regex>
#include <sstream>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace varibatch::client {
namespace {

constexpr std::chrono::milliseconds kPauseBetweenRounds{200};

[[noreturn]] void RefuseOptions(const std::string& message) {
  throw Error(grpc::StatusCode::INVALID_ARGUMENT, message);
}

// Empty if no file is named.
std::string ReadSecret(const std::string& path) {
  if (path.empty()) return "";
  std::ostringstream text;
  if (!(text << std::ifstream(path).rdbuf())) {
    RefuseOptions(path + " is empty or cannot be read; check the path and its permissions");
  }
  return text.str();
}

bool UsesTls(const Options& options) {
  return options.tls || !options.tls_ca.empty() || !options.tls_cert.empty();
}

std::shared_ptr<grpc::ChannelCredentials> Credentials(const Options& options) {
  if (options.tls_cert.empty() != options.tls_key.empty()) {
    RefuseOptions("mutual TLS needs both a certificate and its key; give both or neither");
  }
  if (!UsesTls(options)) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials({.pem_root_certs = ReadSecret(options.tls_ca),
                               .pem_private_key = ReadSecret(options.tls_key),
                               .pem_cert_chain = ReadSecret(options.tls_cert)});
}

bool IsLoopback(const std::string& address) {
  static const std::regex loopback(
      R"((dns:(//[^/]*/)?|ipv[46]:)?(localhost\.?|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])(:\d+)?)",
      std::regex::icase);
  return address.starts_with("unix:") || std::regex_match(address, loopback);
}

grpc::ChannelArguments ArgumentsFor(const std::string& address) {
  grpc::ChannelArguments arguments;
  // A proxy's loopback is not ours.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, IsLoopback(address) ? 0 : 1);
  // Pings find a dead server however long the stream has been quiet.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  // Its default is a minute, which would leave no time to connect again.
  arguments.SetInt("grpc.http2.ping_timeout_ms", 20'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // By default the wait between attempts to connect grows to two minutes.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // Despite its name, this is how long one attempt may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 5000);
  // Built-in retry would hold a copy of what is sent, and Failover does its work.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  return arguments;
}

std::string ReasonOf(const grpc::ClientContext& context) {
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto found = trailers.find("varibatch-reason");
  return found == trailers.end() ? "" : std::string(found->second.begin(), found->second.end());
}

bool IsOutage(grpc::StatusCode code, const std::string& reason, Standing standing) {
  using enum grpc::StatusCode;
  // A server that stops while a write is pending can only cancel the call.
  if (code == UNAVAILABLE || code == CANCELLED) return true;
  if (!reason.empty()) return false;
  return standing == Standing::kBegun || code == INTERNAL || code == UNKNOWN ||
         code == DEADLINE_EXCEEDED;
}

bool IsWorthWaitingOut(const std::string& refusal, Standing standing) {
  return (standing != Standing::kNew && refusal == "MEMORY_EXHAUSTED") ||
         (standing == Standing::kBegun && refusal == "LIMIT_EXCEEDED");
}

// Silent replicas share the time-out, so that each is tried before it runs out.
Watchdog::Seconds PatienceOf(const Connection& connection) {
  constexpr Watchdog::Seconds kLeast{3};
  return std::max(kLeast, connection.options().retry_timeout / std::ssize(connection.replicas()));
}

}  // namespace

Connection::Connection(Options options) : options_(std::move(options)) {
  const auto credentials = Credentials(options_);
  for (const std::string_view part : absl::StrSplit(options_.server, ',', absl::SkipWhitespace())) {
    const std::string address(absl::StripAsciiWhitespace(part));
    const bool has_token = !options_.token.empty() || !options_.token_file.empty();
    if (has_token && !UsesTls(options_) && !options_.trusted_network && !IsLoopback(address)) {
      RefuseOptions("the token would go to " + address +
                    " unencrypted; use TLS, or if nobody can listen in, set trusted_network "
                    "(--trusted-network)");
    }
    const auto channel = grpc::CreateCustomChannel(address, credentials, ArgumentsFor(address));
    replicas_.push_back({address, channel, v1::VaribatchService::NewStub(channel)});
  }
  if (replicas_.empty()) RefuseOptions("no server is named; give HOST:PORT");
}

std::unique_ptr<grpc::ClientContext> Connection::NewContext() const {
  auto context = std::make_unique<grpc::ClientContext>();
  std::string token =
      options_.token_file.empty() ? options_.token : ReadSecret(options_.token_file);
  absl::StripAsciiWhitespace(&token);
  if (!std::ranges::all_of(token, absl::ascii_isgraph)) {
    RefuseOptions("the token has spaces or characters outside ASCII; give the token alone");
  }
  if (!token.empty()) context->AddMetadata("authorization", "Bearer " + token);
  return context;
}

void Connection::Warn(const std::string& message) const {
  if (options_.on_warning) {
    options_.on_warning(message);
  } else {
    std::cerr << "varibatch: " + message + "\n";
  }
}

Attempt::Attempt(const Connection& connection, const Replica& replica, Liveness liveness)
    : stub(*replica.stub),
      context(connection.NewContext()),
      watchdog(replica.channel, *context, PatienceOf(connection), liveness) {}

void Failover::AfterFailure(const grpc::Status& status, const Attempt& attempt, Standing standing) {
  const std::string reason = ReasonOf(*attempt.context);
  Error cause(status.error_code(), status.error_message(), reason);
  if (IsOutage(status.error_code(), reason, standing)) {
    cause =
        Error(grpc::StatusCode::UNAVAILABLE,
              absl::StrCat(connection_.replicas_[replica_].address, " is unavailable (",
                           attempt.watchdog.gave_up() ? "it sent nothing" : status.error_message(),
                           "); check the address, the TLS settings and that it is running"),
              reason);
  } else if (!IsWorthWaitingOut(reason, standing)) {
    throw Error(cause);
  }
  outage_ += attempt.watchdog.silence();
  const size_t choices = pinned_ ? 1 : connection_.replicas_.size();
  if (!pinned_) connection_.preferred_ = replica_ = (replica_ + 1) % choices;
  const bool round_ended = ++failures_ % choices == 0;
  if (round_ended && outage_ >= connection_.options_.retry_timeout) {
    AfterProgress();
    throw Error(cause);
  }
  if (connection_.options_.on_retry) connection_.options_.on_retry(cause);
  if (!round_ended) return;
  std::this_thread::sleep_for(kPauseBetweenRounds);
  outage_ += kPauseBetweenRounds;
}

}  // namespace varibatch::client
