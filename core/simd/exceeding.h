#pragma once

#include <cstdint>

#include "core/base/types.h"

namespace varibatch {

// Lists each j with values[j] > floors[j], in order, with its value, and returns their number.
// `size` is a multiple of 32, and both outputs have room for so many.
Index ListExceeding(const float* values, const float* floors, Index size, int32_t* places,
                    float* kept);

}  // namespace varibatch
