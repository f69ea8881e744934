#pragma once

#include "core/plan/sampler.h"

namespace varibatch {

KernelType DefaultKernel(Method method);

// `kernel` may be null for uniform, which needs none.
SamplerPointer MakeSampler(const Kernel* kernel, const SamplerSetup& setup);

}  // namespace varibatch
