#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace varibatch::server {

// Each may do all that those before it may.
enum class Role : uint8_t { kReader, kTrainer, kAdmin };

// Bearer tokens and their roles. Immutable. Messages never quote a token.
class Tokens {
 public:
  // Lets everyone do everything.
  Tokens() = default;
  // Each line is a role and a token, blank, or a # comment.
  static Tokens Parse(std::string_view text);

  bool required() const { return !grants_.empty(); }

  // Throws unless the value of the call's authorization header has this role or a higher one.
  void Authorize(std::string_view authorization, Role needed) const;

 private:
  struct Grant {
    std::string token;
    Role role;
  };

  std::vector<Grant> grants_;
};

}  // namespace varibatch::server
