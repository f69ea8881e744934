#pragma once

#include "core/plan/sampler.h"

namespace varibatch {

// The greedy mode of the DPP: each row has the highest posterior variance given those before it.
SamplerPointer MakeDppMap(const Kernel& kernel, const SamplerSetup& setup);

}  // namespace varibatch
