#pragma once

#include <span>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "core/kernel/kernel.h"
#include "core/methods/repulsive/coded_rows.h"
#include "core/methods/repulsive/darts.h"

namespace varibatch {

// Throws darts at a dataset of any size. The rows' codes settle nearly all pairs, and the full rows
// settle the rest, so the outcome is that of testing every pair in full. Scratch space for one
// thread; what it is given outlives it.
class DartBoard {
 public:
  static Index Bytes(const Kernel& kernel, Index batch_size);

  DartBoard(const Kernel& kernel, const CodedRows& coded, ConflictLimits limits, Index batch_size);

  // Sets the first of `rows` to accepted darts, and returns how many.
  Index Throw(const Darts& darts, Random& random, std::span<Index> rows);

 private:
  void Prefetch(Index row) const;
  float ClassOf(Index row) const;
  bool Fits(Index row, std::span<const Index> accepted);
  const float* FullRow(Index place, Index row);

  const Kernel& kernel_;
  const CodedRows& coded_;
  ConflictLimits limits_;
  Buffer<DartPanel> panels_;
  absl::flat_hash_set<Index> taken_;
  // By place in the batch: the full row that was last needed there, and which that is.
  Buffer<float> full_rows_;
  std::vector<Index> read_;
};

}  // namespace varibatch
