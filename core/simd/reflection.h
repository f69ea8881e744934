#pragma once

#include "core/base/types.h"

// Operations down the columns of a row-major matrix, 32 columns at a time.
namespace varibatch {

// matrix -= factor * v (v^T matrix), for `rows` rows of `width` values, a multiple of 32.
void Reflect(const float* v, float factor, Index rows, Index width, float* matrix);

// The squared norms of 32 adjacent columns.
void ColumnSquares(const float* matrix, Index rows, Index stride, float* squares);

}  // namespace varibatch
