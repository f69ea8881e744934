#pragma once

#include <cstdint>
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

  explicit Rights(std::vector<Grant> grants = {}) : grants_(std::move(grants)) {}

  bool Allow(Role needed, const std::string& dataset) const;
  // Each throws kPermissionDenied. The first is content with the role on any dataset.
  void Require(Role needed) const;
  void Require(Role needed, const std::string& dataset) const;

 private:
  std::vector<Grant> grants_;
};

// Bearer tokens and their rights. Immutable. Messages never quote a token.
class Tokens {
 public:
  // Lets everyone do everything.
  Tokens() = default;
  // Each line is a role, a token and any patterns, or else blank or a # comment.
  static Tokens Parse(std::string_view text);

  bool required() const { return !lines_.empty(); }

  // For the value of a call's authorization header. Throws kUnauthenticated.
  Rights Authenticate(std::string_view authorization) const;

 private:
  struct Line {
    std::string token;
    Rights::Grant grant;
  };

  std::vector<Line> lines_;
};

}  // namespace varibatch::server
