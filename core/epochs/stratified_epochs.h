#pragma once

#include "core/epochs/deal/deal.h"

namespace varibatch {

// Whether an epoch is just every drawable row once, with no source, class or value to count.
bool IsPlainEpoch(const SamplerSetup& setup);

// Gives each batch one row from each of k strata of similar rows, with equal shares of the target.
DealPointer DealStrata(const SamplerSetup& setup, Computation& computation);

// Those batches as they are, or a reshuffle where there is nothing for strata to follow.
SamplerPointer DrawStrata(const SamplerSetup& setup, Computation& computation);

}  // namespace varibatch
