#pragma once

#include "core/plan/method.h"

namespace varibatch {

// The greedy mode of the DPP: each row has the highest posterior variance given those before it.
Method DppMapMethod();

}  // namespace varibatch
