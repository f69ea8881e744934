#pragma once

#include "core/io/read_dataset.h"
#include "core/io/table.h"

// The sparse text of SVMlight and LIBSVM: "LABEL COLUMN:VALUE COLUMN:VALUE ... # comment".
// What the format leaves open is settled once all the shards have been read.
namespace varibatch::io {

bool IsSvmlight(std::string_view text);

// Columns keep the file's numbers.
void ReadSvmlight(std::string_view text, Table& table);

// Columns count from where a comment says, or as those of the training file, if there is one, do.
// Otherwise they count from 1 unless there is a column 0. Returns the number of the first.
Index SettleSvmlightColumns(Table& table, const ReadReport* training);

}  // namespace varibatch::io
