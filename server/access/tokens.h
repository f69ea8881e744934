#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/call_gate.h"

namespace varibatch::server {

// Bearer tokens and their roles. Immutable. Messages never quote a token.
class Tokens {
 public:
  // Lets everyone do everything.
  Tokens() = default;
  // Each line is "reader TOKEN", "admin TOKEN", blank, or a # comment.
  static Tokens Parse(std::string_view text);

  bool required() const { return !grants_.empty(); }

  // Throws unless the value of the call's authorization header allows a call of this kind.
  void Authorize(std::string_view authorization, CallKind kind) const;

 private:
  struct Grant {
    std::string token;
    bool admin;
  };

  std::vector<Grant> grants_;
};

}  // namespace varibatch::server
