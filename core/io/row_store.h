#pragma once

#include <vector>

#include "core/data/matrix.h"

namespace varibatch::io {

// Dense rows whose number is not known beforehand.
class RowStore {
 public:
  Index rows() const { return rows_; }
  Index columns() const { return blocks_.empty() ? 0 : blocks_[0].room.columns; }

  // Room for `count` more rows of zeros, one after another. If `expected` rows in all come in the
  // end, Join copies nothing.
  float* Append(Index count, Index columns, Index expected = 0);
  void Append(Matrix rows);
  void Append(RowStore other);

  // Frees each block as it is copied, so that the rows are never in memory twice. A matrix that
  // was appended whole may refer to a file: the result then does too, unless `own` is set.
  Matrix Join(bool own) &&;

 private:
  struct Block {
    Matrix room;
    Index used;
    bool owned;
  };

  void RequireColumns(Index columns) const;

  std::vector<Block> blocks_;
  Index rows_ = 0;
};

}  // namespace varibatch::io
