#pragma once

#include <arrow/type_fwd.h>

#include <vector>

#include "absl/functional/function_ref.h"
#include "core/io/columns.h"

// Turns one Arrow column into features, labels or an attribute. An error's message continues a
// sentence about the row.
namespace varibatch::io {

// `first_rows` is called only for text, whose type does not tell.
ColumnKind KindOf(const arrow::Field& field,
                  absl::FunctionRef<std::shared_ptr<arrow::Array>()> first_rows);

// Appends the numbers in the rows from `begin` up to `end`. Lists within lists are flattened.
void AppendNumbers(const arrow::Array& column, Index begin, Index end, std::vector<float>& out);

// Writes those rows `stride` places apart if they are plain numbers, and otherwise returns false.
bool CopyPlainNumbers(const arrow::Array& column, Index begin, Index end, float* out, Index stride);

// A row of Spark's vector type.
struct SparkVector {
  static bool IsType(const arrow::DataType& type);
  SparkVector(const arrow::Array& column, Index row);

  bool sparse = false;
  Index size = 0;
  // A float holds every index within the limit on the size.
  std::vector<float> indices;
  std::vector<float> values;
};

void AddValues(const arrow::Field& field, const arrow::Array& column, ValueCollector& values);

}  // namespace varibatch::io
