#pragma once

#include <span>

#include "core/base/random.h"
#include "core/plan/schedule.h"

namespace varibatch {

// Deals each epoch over its batches so that position j of every batch holds a row of the j-th of
// k equal parts of `order`. An epoch has a few more slots than rows, so evenly spaced rows, from a
// random offset, get two; those never share a batch. Any step costs the same to reach.
void DealEpochs(std::span<const Index> order, const Schedule& schedule, const Random& sequence,
                Batches& batches);

}  // namespace varibatch
