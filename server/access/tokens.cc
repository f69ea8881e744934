#include "server/access/tokens.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/error.h"

namespace varibatch::server {
namespace {

constexpr size_t kShortestToken = 16;
constexpr std::array<std::string_view, 3> kRoleNames = {"reader", "trainer", "admin"};
constexpr std::string_view kScheme = "Bearer ";

// Takes the same time wherever the two differ.
bool SameSecret(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace

Tokens Tokens::Parse(std::string_view text) {
  Tokens tokens;
  int number = 0;
  for (const std::string_view line :
       absl::StrSplit(absl::StripPrefix(text, "\xEF\xBB\xBF"), '\n')) {
    ++number;
    std::vector<std::string_view> words =
        absl::StrSplit(line, absl::ByAsciiWhitespace(), absl::SkipEmpty());
    words.erase(std::ranges::find_if(words, [](auto word) { return word[0] == '#'; }), words.end());
    if (words.empty()) continue;
    const auto* role = std::ranges::find(kRoleNames, words[0]);
    if (words.size() != 2 || role == kRoleNames.end()) {
      Fail(Reason::kInvalidData, "line ", number,
           " must be reader, trainer or admin, then a token");
    }
    if (words[1].size() < kShortestToken || !std::ranges::all_of(words[1], absl::ascii_isgraph)) {
      Fail(Reason::kInvalidData, "the token on line ", number, " must be at least ", kShortestToken,
           " printable ASCII characters; make one with: openssl rand -hex 24");
    }
    tokens.grants_.push_back({std::string(words[1]), static_cast<Role>(role - kRoleNames.begin())});
  }
  if (!tokens.required()) {
    Fail(Reason::kInvalidData, "holds no token; add a line such as 'admin TOKEN'");
  }
  return tokens;
}

void Tokens::Authorize(std::string_view authorization, Role needed) const {
  if (!required()) return;
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    Fail(Reason::kUnauthenticated,
         "this server needs a token; set VARIBATCH_TOKEN, or send 'authorization: Bearer TOKEN'");
  }
  const std::string_view token = absl::StripAsciiWhitespace(authorization.substr(kScheme.size()));
  std::optional<Role> role;
  for (const Grant& grant : grants_) {
    if (SameSecret(grant.token, token)) role = std::max(role.value_or(grant.role), grant.role);
  }
  if (!role) {
    Fail(Reason::kUnauthenticated, "the token is not one of this server's; ask its operator");
  }
  if (*role < needed) {
    Fail(Reason::kPermissionDenied, "this token has the role ", kRoleNames[static_cast<int>(*role)],
         " and the call needs ", kRoleNames[static_cast<int>(needed)],
         "; ask the server's operator for such a token");
  }
}

}  // namespace varibatch::server
