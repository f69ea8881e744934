#pragma once

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <string>

namespace varibatch {

// An empty flag or variable is what a script's unset variable gives, and it would turn a setting
// such as TLS off. Call it just before parsing.
inline void RefuseEmptyFlags(CLI::App& app) {
  constexpr const char* kRemedy = "it is empty; give a value, or leave it out";
  for (CLI::Option* option : app.get_options()) {
    const char* variable = std::getenv(option->get_envname().c_str());
    if (variable != nullptr && *variable == '\0')
      throw CLI::ValidationError(option->get_envname(), kRemedy);
    option->check([](const std::string& value) { return value.empty() ? kRemedy : ""; });
  }
}

}  // namespace varibatch
