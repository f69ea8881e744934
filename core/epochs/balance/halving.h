#pragma once

#include <functional>
#include <span>

#include "core/epochs/balance/imbalance.h"

namespace varibatch {

// Swaps even out single batches, but leave the sum over a pool as noisy as strata do, and with
// momentum or a falling rate that slow noise decides the result. So the steps are first halved:
// each step of one half is paired with one of the other, and their rows at one place change sides
// wherever that brings the halves' sums closer. Each half is then halved in turn.
//
// The steps are put in a random order before each halving, and an odd one is left in the middle.
// The search treats both halves alike, so every row stays equally likely at every step.
struct HalvingProblem {
  const Imbalance::Terms& terms;
  std::span<const Attribute* const> distinct;
  // By slot. Only rows of one bucket change places.
  std::span<const int32_t> buckets;
  // Whether these steps are in more than one pool, so that halving them has any effect.
  std::function<bool(StepRange)> spans_pools;
  // The steps keep their order, and are only paired at random.
  bool keeps_order;
};

// Returns, for each step in turn, which of `batches` it gets, counted from 0.
std::vector<Index> Halve(const HalvingProblem& problem, Random random, const DrawContext& context,
                         Batches& batches);

}  // namespace varibatch
