#pragma once

#include <memory>

#include "core/epochs/balance/pool.h"
#include "core/epochs/deal/deal.h"

namespace varibatch {

constexpr Option<Index> kBatchesInPool{
    .name = "pool", .usual = 32, .lowest = 1, .highest = Pool::kMostBatches};

// The last stage of an epoch. The deal's batches are halved and then exchange rows, a pool at a
// time, so that each is close to the target. `schedule` has the deal's epochs. `weights` is null,
// or has the weight that each row's loss gets.
SamplerPointer Balance(DealPointer deal, const Schedule& schedule,
                       std::shared_ptr<const Buffer<float>> weights, const SamplerSetup& setup,
                       Computation& computation);

}  // namespace varibatch
