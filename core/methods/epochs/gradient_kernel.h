#pragma once

#include <memory>

#include "core/data/signals.h"
#include "core/methods/epochs/pool_kernel.h"

namespace varibatch {

// A linear last layer's gradient for features x and signal r is the outer product of r and [x, 1],
// so (x.x' + 1)(r.r') is the dot product of two rows' gradients. Rows with no signal are balanced
// among themselves, by `fallback`. That is null where there are no features: x is then 0, and rows
// with no signal stay as they are.
std::shared_ptr<const PoolKernel> MakeGradientKernel(const Kernel* fallback,
                                                     std::shared_ptr<const Signals> signals,
                                                     Job& job);

}  // namespace varibatch
