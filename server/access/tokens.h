#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace varibatch::server {

// Each may do all that those before it may.
enum class Role : uint8_t { kReader, kTrainer, kAdmin };

// What one caller may do. Immutable.
class Rights {
 public:
  // A role on the datasets whose names match a shell pattern, or with no pattern on all.
  struct Grant {
    Role role;
    std::vector<std::string> patterns{};
  };

  // `owner` tells this caller's own datasets from those of others.
  explicit Rights(std::vector<Grant> grants = {}, std::string owner = "all")
      : grants_(std::move(grants)), owner_(std::move(owner)) {}

  bool Matches(Role needed, const std::string& name) const;
  // By the patterns, or because the name is the caller's own, of which a trainer is the admin.
  bool Allow(Role needed, const std::string& dataset) const;
  // Each throws kPermissionDenied. The first is content with the role on any dataset.
  void Require(Role needed) const;
  void Require(Role needed, const std::string& dataset) const;

  // The server's name for what the caller calls `dataset`, and the inverse. Another caller's own
  // dataset has no name here.
  std::string StoredName(const std::string& dataset) const;
  std::optional<std::string> GivenName(std::string_view stored) const;

 private:
  bool Has(Role needed) const;

  std::vector<Grant> grants_;
  std::string owner_;
};

// Bearer tokens and their rights. Immutable. Messages never quote a token.
class Tokens {
 public:
  // Lets everyone do everything.
  Tokens() = default;
  // Each line is a role, a token and any patterns, or else blank or a # comment. Any other line
  // grants nothing, and the first is named in `fault`, as is the lack of any token.
  static Tokens Parse(std::string_view text, std::string& fault);

  bool required() const { return required_; }

  // For the value of a call's authorization header. Throws kUnauthenticated.
  Rights Authenticate(std::string_view authorization) const;

 private:
  struct Line {
    std::string token;
    Rights::Grant grant;
  };

  bool required_ = false;
  std::vector<Line> lines_;
};

}  // namespace varibatch::server
