#pragma once

#include <optional>

#include "core/plan/sampler.h"
#include "core/steps/micro_batches.h"

namespace varibatch {

// Refuses a drawable row whose length is below 0 or above max_tokens.
void CheckLengths(const SamplerSetup& setup, Computation& computation);

// The parts that the specification asks for, on each of `world_size` ranks.
MicroBatches PlanParts(const Sampler& sampler, const SamplerSetup& setup, Index world_size,
                       Computation& computation);

}  // namespace varibatch
