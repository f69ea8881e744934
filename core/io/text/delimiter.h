#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "core/io/text/records.h"

namespace varibatch::io {

// The character that --delimiter names or, if it is empty, the one that makes the most of the
// text into numbers.
char FindDelimiter(Passage passage, std::string_view option);

// The most common number of cells among the records that hold a number, or with `of_numbers` false
// among all; 0 if there are none.
Index UsualWidth(std::span<const SampleRecord> sample, bool of_numbers = true);

// For a table that may have no numbers: the mark that cuts the first record and most others alike.
std::optional<char> EvenDelimiter(Passage passage);

}  // namespace varibatch::io
