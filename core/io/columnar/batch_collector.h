#pragma once

#include <arrow/type_fwd.h>

#include <vector>

#include "core/io/columns.h"

namespace varibatch::io {

// Adds one file's record batches to a table.
class BatchCollector {
 public:
  // Gives a column by its position in the schema.
  using Columns = absl::FunctionRef<std::shared_ptr<arrow::Array>(int)>;

  BatchCollector(const arrow::Schema& schema, Columns first_rows, Table& table);

  // The columns that Add asks for, in ascending order.
  std::vector<int> wanted() const;
  // `expected` is the number of rows in the file, if it is known.
  void Add(Columns columns, Index count, Index expected = 0);
  Index rows() const { return rows_; }

 private:
  template <typename Visit>
  void ForRows(Index column, Index count, const Visit& visit) const;
  void AddFeatures(Columns columns, Index count, Index expected);
  bool AddIfSparse(Index column, const arrow::Array& vectors);

  arrow::FieldVector fields_;
  Table& table_;
  Choice choice_;
  std::vector<Index> widths_;
  Index rows_ = 0;
};

}  // namespace varibatch::io
