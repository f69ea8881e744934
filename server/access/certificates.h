#pragma once

#include <string>

#include "server/access/security.h"

namespace varibatch::server {

// PEM text, or empty.
struct Certificates {
  bool operator==(const Certificates&) const = default;

  // Refuses what could not work, before gRPC fails on it with less to say.
  void Check(const Security& files) const;

  std::string server_cert;
  std::string server_key;
  std::string client_ca;
};

// Whether one of the authorities vouches for the first certificate of a chain. Both are PEM.
bool AreVouchedFor(const std::string& chain, const std::string& client_ca);

}  // namespace varibatch::server
