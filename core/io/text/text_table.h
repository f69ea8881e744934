#pragma once

#include <string_view>

#include "core/io/table.h"

namespace varibatch::io {

// Reads CSV, TSV or whitespace-separated text.
Table ReadTextTable(std::string_view text, const ReadOptions& options);

}  // namespace varibatch::io
