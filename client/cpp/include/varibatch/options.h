#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "varibatch/error.h"

namespace varibatch::client {

// Where the server is and how to talk to it.
struct Options {
  // HOST:PORT, or several separated by commas: replicas to fail over between.
  std::string server = "127.0.0.1:50051";

  // TLS against the system's authorities. Any of the three files below also turns it on.
  bool tls = false;
  // A PEM file of the authorities to trust instead.
  std::string tls_ca{};
  // PEM files that identify this client, for mutual TLS.
  std::string tls_cert{};
  std::string tls_key{};

  // A bearer token, or a file that holds one. The file wins, and is read again for each call.
  std::string token{};
  std::string token_file{};

  // How long an outage may last before a call gives up. A server that is computing is not away.
  std::chrono::duration<double> retry_timeout{60};
  // Called before each new attempt, on the thread that makes the call. It may throw to give up.
  std::function<void(const Error& cause)> on_retry{};
  // Called with what a person should know, though the call goes on. Default: a line on stderr.
  std::function<void(const std::string& message)> on_warning{};

  // Send the token to another machine even without TLS, because nobody can listen in.
  bool trusted_network = false;
};

}  // namespace varibatch::client
