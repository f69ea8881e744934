#pragma once

#include <span>
#include <string_view>

#include "core/io/text/records.h"

namespace varibatch::io {

// The character that --delimiter names or, if it is empty, the one that makes the most of the
// text into numbers.
char FindDelimiter(Passage passage, std::string_view option);

// The most common number of cells among the records that hold a number; 0 if none does.
Index UsualWidth(std::span<const SampleRecord> sample);

}  // namespace varibatch::io
