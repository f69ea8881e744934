#pragma once

#include "core/plan/sampler.h"

namespace varibatch {

// Sequential Bayesian quadrature (Huszar and Duvenaud, UAI 2012). A row lowers the integral's
// posterior variance by the square of its posterior mean embedding over its posterior variance.
SamplerPointer MakeSbq(const Kernel& kernel, const SamplerSetup& setup);

}  // namespace varibatch
