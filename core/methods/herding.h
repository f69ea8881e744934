#pragma once

#include "core/plan/method.h"

namespace varibatch {

// Kernel herding. After n rows, the one that lowers the equally weighted MMD most maximises
// z(x) - (sum_m k(x, x_m) + k(x, x) / 2) / (n + 1), where z is the target's mean embedding.
Method HerdingMethod();

}  // namespace varibatch
