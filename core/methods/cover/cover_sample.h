#pragma once

#include "core/kernel/sketch.h"
#include "core/plan/setup.h"

namespace varibatch {

// Rows that stand in for a target, with weights that make a sum over them unbiased (priority
// sampling: Duffield, Lund and Thorup, 2007). A larger sample of the same setup holds a smaller
// one.
class CoverSample {
 public:
  // They are in cells of rows that are near in `space`, each of at most `cell_rows`. `setup`
  // outlives it.
  CoverSample(const SamplerSetup& setup, const RowVectors& space, Index size, Index cell_rows,
              Computation& computation);

  Index cells() const { return cells_; }
  // Where a cell begins, or for the one past the last, where that ends.
  Index Start(Index cell) const { return CeilDiv(cell * rows_.size(), cells_); }
  Index CellOf(Index place) const { return place * cells_ / rows_.size(); }
  Index RowAt(Index place) const { return rows_[order_[place]]; }

  Points<float> PointsOf(Index cell) const;
  // A sample's weights average about 1.
  Buffer<float> WeightsOf(Index cell) const;

 private:
  void DrawRows();
  void OrderIntoCells(Computation& computation);

  const SamplerSetup& setup_;
  Index cells_;
  Buffer<Index> rows_;
  // The highest priority among the rows that were left out.
  double threshold_ = 0;
  // Of `rows_`.
  Sketch coordinates_;
  // By place: an index into `rows_`.
  Buffer<Index> order_;
};

}  // namespace varibatch
