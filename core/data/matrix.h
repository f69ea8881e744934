#pragma once

#include <span>

#include "core/base/buffer.h"

namespace varibatch {

// Dense features, row after row.
struct Matrix {
  static constexpr Index kMostColumns = Index{1} << 20;

  // All zeros. Refuses a shape that is empty or too wide, or that memory cannot hold.
  static Matrix Zeros(Index rows, Index columns);
  static void CheckShape(Index rows, Index columns);

  std::span<const float> Row(Index i) const { return values.Slice(i * columns, (i + 1) * columns); }
  std::span<float> Row(Index i) { return values.Slice(i * columns, (i + 1) * columns); }

  // Refuses NaN and infinity, naming the first one's row and column.
  void CheckFinite() const;

  Index rows = 0;
  Index columns = 0;
  Buffer<float> values;
};

// Refuses one value as CheckFinite does.
void RequireFinite(float value, Index row, Index column);

}  // namespace varibatch
