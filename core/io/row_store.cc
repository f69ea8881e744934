#include "core/io/row_store.h"

#include "core/base/error.h"

namespace varibatch::io {
namespace {

constexpr Index kValuesInBlock = Index{1} << 21;

}  // namespace

void RowStore::RequireColumns(Index columns) const {
  if (blocks_.empty() || columns == this->columns()) return;
  Fail(Reason::kInvalidData, "has ", columns, " columns where the ", rows_, " rows before it have ",
       this->columns(), "; give every row the same columns");
}

float* RowStore::Append(Index count, Index columns, Index expected) {
  Matrix::CheckShape(count, columns);
  RequireColumns(columns);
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
  RequireColumns(rows.columns);
  const Index count = rows.rows;
  blocks_.push_back({std::move(rows), count, /*owned=*/false});
  rows_ += count;
}

void RowStore::Append(RowStore other) {
  if (other.rows_ > 0) RequireColumns(other.columns());
  for (Block& block : other.blocks_) blocks_.push_back(std::move(block));
  rows_ += other.rows_;
}

Matrix RowStore::Join(bool own) && {
  if (blocks_.size() == 1 && blocks_[0].room.rows == rows_ && (blocks_[0].owned || !own)) {
    return std::move(blocks_[0].room);
  }
  Matrix all = Matrix::Zeros(rows_, columns());
  float* out = all.values.data();
  for (Block& block : blocks_) {
    const Matrix room = std::move(block.room);
    out = std::copy_n(room.values.data(), block.used * room.columns, out);
  }
  return all;
}

}  // namespace varibatch::io
