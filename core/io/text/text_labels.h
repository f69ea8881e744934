#pragma once

#include <string_view>

#include "core/io/table.h"

namespace varibatch::io {

// Reads a label from each line, or from one column of a table. Labels may be any text, so a header
// is told by there being one line more than there are rows.
Table ReadTextLabels(std::string_view text, const Request& request);

}  // namespace varibatch::io
