#pragma once

#include "core/plan/sampler.h"

namespace varibatch {

// The k-DPP: P(S) is proportional to det K_S, times the target probabilities of the rows of S.
SamplerPointer MakeKdpp(const Kernel& kernel, const SamplerSetup& setup);

}  // namespace varibatch
