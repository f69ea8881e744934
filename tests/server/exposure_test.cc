#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "server/access/credentials.h"
#include "server/monitoring/log.h"

namespace varibatch::server {
namespace {

using testing::HasSubstr;

std::string WarningFor(const std::string& address, const Credentials& credentials) {
  SetLogLevel(LogLevel::kWarning);
  testing::internal::CaptureStderr();
  WarnIfExposed(address, credentials);
  FlushLog();
  return testing::internal::GetCapturedStderr();
}

TEST(Exposure, OnlyLoopbackGoesWithoutProtection) {
  for (const char* address : {"127.0.0.1:1", "127.8.9.10:1", "localhost:1", "[::1]:1"}) {
    EXPECT_EQ(WarningFor(address, {}), "") << address;
  }
  for (const char* address : {"0.0.0.0:1", "[::]:1", "127.example:1"}) {
    EXPECT_THAT(WarningFor(address, {}), HasSubstr("anyone who can reach")) << address;
  }
}

TEST(Exposure, TlsAndTokensEachNeedTheOther) {
  const Tokens tokens = Tokens::Parse("admin 0123456789abcdef");
  EXPECT_THAT(WarningFor("0.0.0.0:1", {"cert", "key", "", {}}), HasSubstr("anyone who can reach"));
  EXPECT_THAT(WarningFor("0.0.0.0:1", {"", "", "", tokens}), HasSubstr("unencrypted"));
  EXPECT_EQ(WarningFor("0.0.0.0:1", {"cert", "key", "", tokens}), "");
  EXPECT_EQ(WarningFor("0.0.0.0:1", {"cert", "key", "ca", {}}), "");
}

}  // namespace
}  // namespace varibatch::server
