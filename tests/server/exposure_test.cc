#include <gtest/gtest.h>

#include "core/base/error.h"
#include "server/access/credentials.h"

namespace varibatch::server {
namespace {

bool Starts(const std::string& address, const Security& security) try {
  RequireProtection(address, security);
  return true;
} catch (const Error&) {
  return false;
}

TEST(Exposure, OnlyThisMachineGoesWithoutProtection) {
  for (const char* address : {"127.0.0.1:1", "127.8.9.10:1", "localhost:1", "[::1]:1", "unix:/a"}) {
    EXPECT_TRUE(Starts(address, {})) << address;
  }
  for (const char* address : {"0.0.0.0:1", "[::]:1", "127.example:1"}) {
    EXPECT_FALSE(Starts(address, {})) << address;
  }
}

TEST(Exposure, EncryptionAloneKeepsNobodyOut) {
  EXPECT_FALSE(Starts("0.0.0.0:1", {.server_cert = "cert", .server_key = "key"}));
  EXPECT_TRUE(Starts("0.0.0.0:1", {.client_ca = "ca"}));
  EXPECT_TRUE(Starts("0.0.0.0:1", {.access_tokens = "tokens"}));
  EXPECT_TRUE(Starts("0.0.0.0:1", {.default_token = "token"}));
  EXPECT_TRUE(Starts("0.0.0.0:1", {.trusted_network = true}));
}

}  // namespace
}  // namespace varibatch::server
