#pragma once

#include <memory>
#include <span>

#include "core/base/computation.h"
#include "core/data/dataset.h"
#include "core/plan/method.h"

namespace varibatch {

// Chooses spec.batch_size rows greedily among all that can be drawn, going on from `given`.
// `nearest`, unless it is null, is set as StreamSelectionResponse says.
Selection SelectRows(const std::shared_ptr<const Dataset>& dataset, const SamplerSpec& spec,
                     std::span<const Index> given, Computation& computation,
                     Buffer<Index>* nearest = nullptr);

}  // namespace varibatch
