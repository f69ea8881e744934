#include "core/data/sparse_matrix.h"

#include <utility>
#include <vector>

#include "core/base/error.h"

namespace varibatch {

void SparseMatrix::CheckShape(Index rows, Index columns, Index entries) {
  if (rows < 1 || columns < 1 || entries < 0) {
    Fail(Reason::kInvalidData, "the sparse features have ", rows, " rows, ", columns,
         " columns and ", entries, " entries; give at least one row and one column");
  }
  if (columns > kMostColumns) {
    Fail(Reason::kLimitExceeded, "the sparse features have ", columns,
         " columns, above the limit of ", kMostColumns, "; hash them into fewer");
  }
  if (rows > kRowsWithoutEntries && rows / kMostRowsPerEntry > entries) {
    Fail(Reason::kLimitExceeded, "the sparse features claim ", rows, " rows for only ", entries,
         " entries, above the limit of ", kMostRowsPerEntry, " rows for each; check the shape");
  }
}

SparseMatrix SparseMatrix::Allocate(Index rows, Index columns, Index entries) {
  CheckShape(rows, columns, entries);
  Buffer<float> values(entries);
  return {rows, columns, Buffer<Index>(rows + 1), Buffer<int32_t>(entries), std::move(values)};
}

void SparseMatrix::Canonicalize() {
  if (starts[0] != 0 || !std::ranges::is_sorted(starts) || starts[rows] > values.size()) {
    Fail(Reason::kInvalidData, "the sparse rows do not match their entries; save the matrix again");
  }
  std::vector<std::pair<int32_t, float>> row_entries;
  Index kept = 0;
  for (Index row = 0; row < rows; ++row) {
    row_entries.clear();
    for (Index at = starts[row]; at < starts[row + 1]; ++at) {
      if (entry_columns[at] < 0 || entry_columns[at] >= columns) {
        Fail(Reason::kInvalidData, "row ", row, " (counting from 0) has an entry in column ",
             entry_columns[at], ", outside the ", columns, " columns; check the shape");
      }
      RequireFinite(values[at], row, entry_columns[at]);
      row_entries.emplace_back(entry_columns[at], values[at]);
    }
    std::ranges::sort(row_entries);
    starts[row] = kept;
    for (auto entry = row_entries.begin(); entry != row_entries.end();) {
      const int32_t column = entry->first;
      double sum = 0;
      for (; entry != row_entries.end() && entry->first == column; ++entry) sum += entry->second;
      entry_columns[kept] = column;
      values[kept] = static_cast<float>(sum);
      RequireFinite(values[kept], row, column);
      if (values[kept] != 0) ++kept;
    }
  }
  starts[rows] = kept;
}

Matrix SparseMatrix::ToDense() const {
  Matrix dense = Matrix::Zeros(rows, columns);
  for (Index row = 0; row < rows; ++row) {
    for (Index at = starts[row]; at < starts[row + 1]; ++at) {
      dense.Row(row)[entry_columns[at]] = values[at];
    }
  }
  return dense;
}

}  // namespace varibatch
