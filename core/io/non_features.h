#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/io/table.h"

// Tells ids, row numbers and labels from features. The Python client's _columns.py has the same
// rules.
namespace varibatch::io {

// As pandas names a row index, when it writes one and when it reads that back.
bool IsRowIndexName(std::string_view name);
bool IsIdName(std::string_view name);
bool IsLabelName(std::string_view name);
bool IsFeaturesName(std::string_view name);

// The columns of `features`, which are the table's, that hold ids or row numbers. Refuses a column
// that may as well be a feature as be one of those or, unless the rows are `labelled`, the labels.
std::vector<Index> FindIds(const Matrix& features, const Table& table, bool labelled);

// Works in place. `columns` are in ascending order.
void RemoveColumns(const std::vector<Index>& columns, Matrix& features, Table& table);

}  // namespace varibatch::io
