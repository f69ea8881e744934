#pragma once

#include "core/simd/products.h"

namespace varibatch {

// For each of the first `count` vectors v_j of `basis`: v_j -= weights[j] * direction.
// `weights` is padded to whole panels.
void SubtractOuterProduct(const float* weights, Index count, const float* direction,
                          Panels<float>& basis);

}  // namespace varibatch
