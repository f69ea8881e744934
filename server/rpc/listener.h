#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "server/access/credentials.h"
#include "server/engine.h"

namespace varibatch::server {

// The gRPC server, with the health and reflection services. It serves once it is constructed.
class Listener {
 public:
  // `credentials` and `engine` outlive it.
  Listener(const std::string& address, const CredentialFiles& credentials, Engine& engine);
  // Drains, with no patience, and closes the connections.
  ~Listener();

  // HOST:PORT with the real port, or unix:PATH.
  const std::string& address() const { return address_; }

  // New connections get these certificates.
  void Use(const Credentials& credentials);

  // Fails health checks, ends streams with UNAVAILABLE, and gives uploads `patience` to finish.
  void Drain(std::chrono::seconds patience);

 private:
  struct Running;

  Engine& engine_;
  std::unique_ptr<Running> running_;
  std::string address_;
};

}  // namespace varibatch::server
