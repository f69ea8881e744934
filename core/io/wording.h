#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "core/base/types.h"

// Pieces of the readers' messages.
namespace varibatch::io {

// Text from a file, in quotes, cut short and with its control characters escaped.
std::string Quoted(std::string_view text);

// The first line of a library's message, likewise.
std::string Escaped(std::string_view message);

// The first few of `names`, quoted, and the last.
std::string QuotedList(std::span<const std::string> names);

// "column 'a' (text)", for the summary.
std::string ColumnsLeftOut(std::span<const std::string> names, std::string_view reason);

// "1 row", "2 rows".
std::string Counted(Index count, std::string_view noun);

// Runs `read`, and puts `culprit` before the message of any failure.
template <typename Read>
auto Blaming(std::string_view culprit, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    Fail(error.reason(), culprit, ": ", error.what());
  }
}

}  // namespace varibatch::io
