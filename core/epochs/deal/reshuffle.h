#pragma once

#include "core/plan/sampler.h"

namespace varibatch {

// A fresh permutation of the drawable rows each epoch.
SamplerPointer MakeReshuffle(const SamplerSetup& setup);

}  // namespace varibatch
