#pragma once

#include "core/epochs/deal/deal.h"

namespace varibatch {

// For an epoch that is just every drawable row once. Position j of every batch holds a row of the
// j-th of k equal parts of a tree's order. An epoch has a few more slots than rows, so evenly
// spaced rows, from a random offset, get two; those never share a batch. It needs no table of the
// epoch, so any step costs the same to reach.
DealPointer DealPlainly(const SamplerSetup& setup, Computation& computation);

// The batches of that deal for `order`, at `batches.steps`.
void DealEpochs(std::span<const Index> order, const Schedule& schedule, const Random& sequence,
                Batches& batches);

}  // namespace varibatch
