#pragma once

#include <vector>

#include "core/kernel/kernel.h"
#include "core/steps/batches.h"

namespace varibatch {

struct PairCorrelationBin {
  double lower_distance;
  double upper_distance;
  double correlation;
};

// How often rows at each distance share a batch, over how often rows of different batches are at
// that distance. The bins hold equal shares of the latter pairs. Needs two batches of two rows.
std::vector<PairCorrelationBin> PairCorrelation(const Kernel& kernel, const Batches& batches,
                                                Computation& computation);

}  // namespace varibatch
