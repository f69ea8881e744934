#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <variant>

namespace varibatch::server {

enum class LogLevel : uint8_t { kInfo, kWarning, kError };

struct LogField {
  std::string_view name;
  std::variant<std::string_view, int64_t, double> value;
};

void SetLogLevel(LogLevel least);

// Writes one line of JSON to stderr. Whatever a field holds stays inside its string.
void Log(LogLevel level, std::string_view event, std::initializer_list<LogField> fields = {});

}  // namespace varibatch::server
