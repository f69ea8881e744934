#pragma once

#include <arrow/type_fwd.h>

#include "core/io/columns.h"
#include "core/io/label_collector.h"

// Turns one Arrow column into features, labels or an attribute. `first_row` numbers the rows in
// messages.
namespace varibatch::io {

ColumnKind KindOf(const arrow::DataType& type);

// The numbers in the column's first row. Lists within lists are flattened.
Index WidthOf(const arrow::Array& column, Index first_row);

// Writes `width` numbers for each row, with rows `stride` apart. Refuses a row that has another
// width, or a value that is missing or not finite.
void CopyColumn(const arrow::Array& column, Index first_row, Index width, float* out, Index stride);

void AddLabels(const arrow::Array& column, LabelCollector& labels);
void AddValues(const arrow::Array& column, AttributeCollector& attribute);

}  // namespace varibatch::io
