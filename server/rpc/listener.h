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
  Listener(const std::string& address, const Credentials& credentials, Engine& engine);
  // Drains, with no patience.
  ~Listener();

  // HOST:PORT, with the real port.
  const std::string& address() const { return address_; }

  // Fails health checks, ends streams with UNAVAILABLE, gives uploads `patience` to finish, and
  // closes the connections.
  void Drain(std::chrono::seconds patience);

 private:
  struct Running;

  Engine& engine_;
  std::unique_ptr<Running> running_;
  std::string address_;
};

}  // namespace varibatch::server
