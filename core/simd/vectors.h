#pragma once

#include <string_view>

#include "core/base/types.h"

namespace varibatch {

// Names all that the CPU can change in this folder's results. Part of every plan id.
std::string_view ArithmeticName();

// out = (x * gain - shift) * scale.
void Standardize(const float* x, float gain, const float* shift, float scale, Index size,
                 float* out);

float Dot(const float* a, const float* b, Index size);
float SquaredDistance(const float* a, const float* b, Index size);

// y += factor * x.
void AddScaled(const float* x, float factor, Index size, float* y);

}  // namespace varibatch
