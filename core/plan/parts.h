#pragma once

#include <optional>

#include "core/plan/sampler.h"
#include "core/steps/micro_batches.h"

namespace varibatch {

// They change no global batch, so a job may resume with others.
constexpr Option<Index> kMicroBatches{
    .name = "micro_batches", .lowest = 1, .highest = MicroBatches::kMost, .in_plan_id = false};
constexpr Option<Index> kMaxTokens{
    .name = "max_tokens", .lowest = 1, .highest = Index{1} << 40, .in_plan_id = false};

// Refuses a drawable row whose length is below 0 or above max_tokens.
void CheckLengths(const SamplerSetup& setup);

// The parts that the specification asks for, on each of `world_size` ranks.
MicroBatches PlanParts(const Sampler& sampler, const SamplerSetup& setup, Index world_size);

}  // namespace varibatch
