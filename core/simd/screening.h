#pragma once

#include <cstdint>

#include "core/base/types.h"

namespace varibatch {

// Two rows conflict when their squared distance is below the limit for their classes.
struct ConflictLimits {
  float same_class;
  float other_class;
};

// What is known of a row beyond its leading coordinates. T is float, or a pointer to an array.
template <typename T>
struct RowBounds {
  // The squared norm of the whole row.
  T norm;
  // At least the norm of the coordinates that were left out.
  T tail;
  T row_class;
};

struct Screening {
  // Bit j is set where the pair conflicts for certain.
  uint32_t conflicts;
  // Bit j is set where the pair may conflict, so that only the full rows can tell.
  uint32_t possible;
};

// Settles one row against 32 others from the dot products of their leading coordinates: by
// Cauchy-Schwarz the rest of a dot product lies within the product of the tails.
Screening ScreenPairs(const float* dots, RowBounds<float> row, RowBounds<const float*> others,
                      ConflictLimits limits);

// to |= from.
void MergeBits(const uint64_t* from, Index words, uint64_t* to);

}  // namespace varibatch
