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

// Has one line of JSON written to stderr, without waiting for that. Whatever a field holds stays
// inside its string. While a megabyte waits to be written, lines are dropped.
void Log(LogLevel level, std::string_view event, std::initializer_list<LogField> fields = {});

// Waits a moment at most for the lines so far to be written.
void FlushLog();

int64_t DroppedLogLines();

}  // namespace varibatch::server
