#pragma once

#include <vector>

#include "core/data/growing.h"
#include "core/data/sparse_matrix.h"

// Features whose number of rows is not known beforehand.
namespace varibatch::io {

class RowStore {
 public:
  Index rows() const { return rows_; }
  Index columns() const { return blocks_.empty() ? 0 : blocks_[0].room.columns; }

  // Room for `count` more rows of zeros, one after another. If `expected` rows in all come in the
  // end, Join copies nothing.
  float* Append(Index count, Index columns, Index expected = 0);
  void Append(Matrix rows);

  // Frees each block as it is copied, so that the rows are never in memory twice. A matrix that
  // was appended whole may refer to a file: the result then does too, unless `own` is set.
  Matrix Join(bool own) &&;

 private:
  struct Block {
    Matrix room;
    Index used;
    bool owned;
  };

  std::vector<Block> blocks_;
  Index rows_ = 0;
};

// Entries in any order.
struct SparseStore {
  struct Entry {
    int32_t row;
    int32_t column;
    float value;
  };

  // Adds `count` empty rows, and returns the number of the first.
  Index Append(Index count, Index width);
  void Add(Index row, Index column, float value) {
    entries.Add({static_cast<int32_t>(row), static_cast<int32_t>(column), value});
  }
  // The entries of `columns` columns, from the column `first` on.
  SparseMatrix Join(Index first) &&;

  Index rows = 0;
  Index columns = 0;
  GrowingBuffer<Entry> entries;
};

}  // namespace varibatch::io
