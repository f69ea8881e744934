#include "server/access/tokens.h"

#include <fnmatch.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/error.h"
#include "server/base/name.h"

namespace varibatch::server {
namespace {

constexpr size_t kShortestToken = 16;
constexpr std::array<std::string_view, 3> kRoleNames = {"reader", "trainer", "admin"};
constexpr std::string_view kScheme = "Bearer ";

// Takes the same time wherever the two differ.
bool SameSecret(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string_view NameOf(Role role) { return kRoleNames[static_cast<size_t>(role)]; }

// It appears in the log and on disk, so it must not give the token away.
std::string OwnerOf(std::string_view token) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), 12});
}

// Empty if the words are a role and a token.
std::string FaultOf(std::span<const std::string_view> words, int line) {
  if (words.size() < 2 || std::ranges::count(kRoleNames, words[0]) == 0) {
    return absl::StrCat(
        "line ", line,
        " must be reader, trainer or admin, then a token, then any patterns of names");
  }
  if (words[1].size() >= kShortestToken && std::ranges::all_of(words[1], absl::ascii_isgraph))
    return "";
  return absl::StrCat("the token on line ", line, " must be at least ", kShortestToken,
                      " printable ASCII characters; make one with: openssl rand -hex 24");
}

}  // namespace

bool Rights::Has(Role needed) const {
  return std::ranges::any_of(grants_, [&](const Grant& grant) { return grant.role >= needed; });
}

bool Rights::Allow(Role needed, const std::string& dataset) const {
  if (dataset.starts_with(kOwnPrefix)) return Has(std::min(needed, Role::kTrainer));
  return Matches(needed, dataset);
}

std::string Rights::StoredName(const std::string& dataset) const {
  if (!dataset.starts_with(kOwnPrefix)) return dataset;
  return absl::StrCat(kOwnPrefix, owner_, "/", dataset.substr(kOwnPrefix.size()));
}

std::optional<std::string> Rights::GivenName(std::string_view stored) const {
  if (!absl::ConsumePrefix(&stored, kOwnPrefix)) return std::string(stored);
  if (!absl::ConsumePrefix(&stored, owner_ + "/")) return std::nullopt;
  return absl::StrCat(kOwnPrefix, stored);
}

bool Rights::Matches(Role needed, const std::string& name) const {
  const auto matches = [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  return std::ranges::any_of(grants_, [&](const Grant& grant) {
    return grant.role >= needed &&
           (grant.patterns.empty() || std::ranges::any_of(grant.patterns, matches));
  });
}

void Rights::Require(Role needed) const {
  if (Has(needed)) return;
  Fail(Reason::kPermissionDenied, "the call needs the role ", NameOf(needed),
       ", which this token lacks; ask the server's operator for such a token");
}

void Rights::Require(Role needed, const std::string& dataset) const {
  if (Allow(needed, dataset)) return;
  Fail(Reason::kPermissionDenied,
       "this token is limited to other datasets: the call needs the role ", NameOf(needed), " on '",
       dataset, "'; use another name, or ask the server's operator");
}

Tokens Tokens::Parse(std::string_view text, std::string& fault) {
  Tokens tokens;
  tokens.required_ = true;
  int number = 0;
  for (const std::string_view line :
       absl::StrSplit(absl::StripPrefix(text, "\xEF\xBB\xBF"), '\n')) {
    ++number;
    std::vector<std::string_view> words =
        absl::StrSplit(line, absl::ByAsciiWhitespace(), absl::SkipEmpty());
    words.erase(std::ranges::find_if(words, [](auto word) { return word[0] == '#'; }), words.end());
    if (words.empty()) continue;
    const auto* role = std::ranges::find(kRoleNames, words[0]);
    if (const std::string own = FaultOf(words, number); !own.empty()) {
      if (fault.empty()) fault = own;
      continue;
    }
    tokens.lines_.push_back(
        {std::string(words[1]),
         {static_cast<Role>(role - kRoleNames.begin()), {words.begin() + 2, words.end()}}});
  }
  if (tokens.lines_.empty() && fault.empty())
    fault = "holds no token; add a line such as 'admin TOKEN'";
  return tokens;
}

Rights Tokens::Authenticate(std::string_view authorization) const {
  if (!required()) return Rights({Rights::Grant{Role::kAdmin}});
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    Fail(Reason::kUnauthenticated,
         "this server needs a token; set VARIBATCH_TOKEN, or send 'authorization: Bearer TOKEN'");
  }
  const std::string_view token = absl::StripAsciiWhitespace(authorization.substr(kScheme.size()));
  std::vector<Rights::Grant> grants;
  for (const Line& line : lines_) {
    if (SameSecret(line.token, token)) grants.push_back(line.grant);
  }
  if (grants.empty()) {
    Fail(Reason::kUnauthenticated, "the token is not one of this server's; ask its operator");
  }
  return Rights(std::move(grants), OwnerOf(token));
}

}  // namespace varibatch::server
