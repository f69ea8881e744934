#pragma once

#include <memory>

#include "core/epochs/balance/gradient_model.h"
#include "core/epochs/balance/pool_kernel.h"

namespace varibatch {

// The dot product of two rows' gradients, (x.x' + b)(r.r'). Rows with no signal are balanced among
// themselves by the plan's kernel, or stay as they are where there are no features.
std::shared_ptr<const PoolKernel> MakeGradientKernel(GradientModel model, const SamplerSetup& setup,
                                                     Computation& computation);

}  // namespace varibatch
