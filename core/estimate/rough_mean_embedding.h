#pragma once

#include <memory>

#include "core/estimate/mean_embedding.h"

namespace varibatch {

// The mean embedding at the target's rows, to float32 precision, which is enough to rank them.
// With rbf that takes a quarter of the time: half for the precision, and half by symmetry.
std::shared_ptr<const MeanEmbedding> RoughMeanEmbedding(const Kernel& kernel, const Target& target,
                                                        Computation& computation);

}  // namespace varibatch
