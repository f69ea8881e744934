#pragma once

#include <string_view>

#include "core/io/table.h"

// The sparse text of SVMlight and LIBSVM: "LABEL COLUMN:VALUE COLUMN:VALUE ... # comment".
// What the format leaves open is settled once all the shards have been read.
namespace varibatch::io {

bool IsSvmlight(std::string_view text);

// Columns keep the file's numbers.
Table ReadSvmlight(std::string_view text, const ReadOptions& options);

// The format demands labels, so unlabelled data has a dummy on every line. This leaves it out.
void SettleSvmlightLabels(Table& table);

// Columns count from 1 unless there is a column 0. Returns the number of the first.
Index SettleSvmlightColumns(Table& table);

// Gives the table another file's columns, leaving out entries beyond them. Returns `first`.
Index FitSvmlightColumns(Table& table, Index first, Index columns);

}  // namespace varibatch::io
