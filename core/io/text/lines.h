#pragma once

#include <algorithm>
#include <string_view>

#include "absl/strings/strip.h"

namespace varibatch::io {

// Removes the first line and returns it without its end, which is LF, CRLF or CR.
inline std::string_view TakeLine(std::string_view& text) {
  const auto* end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view line(text.begin(), end);
  text.remove_prefix(line.size());
  absl::ConsumePrefix(&text, "\r");
  absl::ConsumePrefix(&text, "\n");
  return line;
}

// Removes and returns the first run of characters other than spaces and tabs. Empty if none is
// left.
inline std::string_view TakeWord(std::string_view& line) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  const auto* begin = std::ranges::find_if_not(line, is_blank);
  const auto* end = std::find_if(begin, line.end(), is_blank);
  line = {end, line.end()};
  return {begin, end};
}

}  // namespace varibatch::io
