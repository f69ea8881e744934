#pragma once

#include "core/plan/setup.h"

namespace varibatch {

// Rows that stand in for a target, with weights that make a sum over them unbiased (priority
// sampling: Duffield, Lund and Thorup, 2007). A larger sample of the same setup holds a smaller
// one.
struct CoverSample {
  // They are in cells of near rows, each of at most `cell_rows`.
  CoverSample(const SamplerSetup& setup, Index size, Index cell_rows, Computation& computation);

  // Where a cell begins, or for the one past the last, where that ends.
  Index Start(Index cell) const { return CeilDiv(cell * rows.size(), cells); }
  Index CellOf(Index place) const { return place * cells / rows.size(); }

  Buffer<Index> rows;
  // By place. They average about 1.
  Buffer<float> weights;
  Index cells;
};

}  // namespace varibatch
