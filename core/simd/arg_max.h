#pragma once

#include "core/base/types.h"

namespace varibatch {

// The first j that maximises offsets[j] + factor * values[j]. `size` is a multiple of
// 32; an offset of minus infinity rules its position out.
Index ArgMax(const float* offsets, float factor, const float* values, Index size);

}  // namespace varibatch
