#pragma once

#include <span>
#include <vector>

#include "core/io/columns.h"
#include "core/io/text/records.h"

namespace varibatch::io {

// Records that all have at least the table's number of cells.
using Rows = std::span<const SampleRecord* const>;

// kNumbers, kText or kEmpty. Numbers with some text among them are kNumbers, so that the text is
// reported and not the column lost.
ColumnKind KindOfCells(Rows rows, Index column);

// Whether the column reads 0, 1, 2, ...
bool CountsRows(Rows rows, Index column);

// Whether `first` names the `width` columns of the rows below it. Refuses to guess where it could
// as well be a row, because a wrong guess would shift every index.
bool IsHeader(const SampleRecord& first, Rows below, Index width, const ReadOptions& options);

}  // namespace varibatch::io
