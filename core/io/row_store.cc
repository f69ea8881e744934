#include "core/io/row_store.h"

#include <numeric>
#include <ranges>

#include "core/base/error.h"

namespace varibatch::io {
namespace {

constexpr Index kValuesInBlock = Index{1} << 21;

void RequireColumns(Index columns, Index rows_before, Index columns_before) {
  if (rows_before == 0 || columns == columns_before) return;
  Fail(Reason::kInvalidData, "has ", columns, " columns where the ", rows_before,
       " rows before it have ", columns_before, "; give every row the same columns");
}

}  // namespace

float* RowStore::Append(Index count, Index columns, Index expected) {
  Matrix::CheckShape(count, columns);
  RequireColumns(columns, rows_, this->columns());
  if (blocks_.empty() || blocks_.back().room.rows - blocks_.back().used < count) {
    const Index guess =
        expected > rows_ ? expected - rows_ : std::min(rows_, kValuesInBlock / columns);
    blocks_.push_back({Matrix::Zeros(std::max(count, guess), columns), 0, /*owned=*/true});
  }
  Block& block = blocks_.back();
  rows_ += count;
  return block.room.Row(std::exchange(block.used, block.used + count)).data();
}

void RowStore::Append(Matrix rows) {
  RequireColumns(rows.columns, rows_, columns());
  const Index count = rows.rows;
  blocks_.push_back({std::move(rows), count, /*owned=*/false});
  rows_ += count;
}

Matrix RowStore::Join(bool own) && {
  if (blocks_.size() == 1 && blocks_[0].room.rows == rows_ && (blocks_[0].owned || !own)) {
    return std::move(blocks_[0].room);
  }
  Matrix all = Matrix::Zeros(rows_, columns());
  float* out = all.values.data();
  for (Block& block : blocks_) {
    const Matrix room = std::move(block.room);
    room.Read(0, block.used * room.columns, out);
    out += block.used * room.columns;
  }
  return all;
}

Index SparseStore::Append(Index count, Index width) {
  RequireColumns(width, rows, columns);
  columns = width;
  return std::exchange(rows, rows + count);
}

SparseMatrix SparseStore::Join(Index first) && {
  RequireRange("the number of sparse rows", rows, 0, INT32_MAX);
  const GrowingBuffer<Entry> all = std::move(entries);
  auto inside = all.values() | std::views::filter([&](const Entry& entry) {
                  return entry.column >= first && entry.column < first + columns;
                });
  SparseMatrix matrix = SparseMatrix::Allocate(rows, columns, all.size());
  // Each row is filled from its end, which so becomes its start.
  for (const Entry& entry : inside) ++matrix.starts[entry.row];
  std::partial_sum(matrix.starts.begin(), matrix.starts.end(), matrix.starts.begin());
  for (const Entry& entry : inside) {
    const Index at = --matrix.starts[entry.row];
    matrix.entry_columns[at] = static_cast<int32_t>(entry.column - first);
    matrix.values[at] = entry.value;
  }
  matrix.Canonicalize();
  return matrix;
}

}  // namespace varibatch::io
