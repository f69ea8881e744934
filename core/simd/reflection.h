#pragma once

#include <span>

#include "core/base/types.h"

// Operations down the columns of a row-major matrix, 32 columns at a time.
namespace varibatch {

// matrix -= factor * v (v^T matrix), on the first `rows` rows. The last of those is then dropped,
// so it is not written.
struct Reflection {
  const float* v;
  float factor;
  Index rows;
};

// Each reflection has one row fewer than the one before. `columns` is a multiple of 32.
void ReflectInTurn(std::span<const Reflection> reflections, Index columns, Index stride,
                   float* matrix);

// For a matrix of 32 columns. Sets their squared norms over the rows that are kept.
void ReflectAndMeasure(const Reflection& reflection, float* matrix, float* squares);

// The squared norms of a matrix's 32 columns.
void ColumnSquares(const float* matrix, Index rows, float* squares);

}  // namespace varibatch
