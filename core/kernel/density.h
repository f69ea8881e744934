#pragma once

#include <memory>
#include <optional>
#include <span>

#include "core/kernel/kernel.h"

namespace varibatch {

// An rbf kernel without labels. By default its bandwidth is half the distance that 5% of the pairs
// of rows fall within.
Kernel DensityKernel(const std::shared_ptr<const Dataset>& dataset, std::optional<double> bandwidth,
                     Computation& computation);

// Each row's mean kernel value with other rows: with up to 4,096 of `among`, in the sketch. If that
// is empty, of all rows.
Buffer<double> Density(const Kernel& kernel, std::span<const int32_t> among,
                       Computation& computation);

}  // namespace varibatch
