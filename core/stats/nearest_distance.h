#pragma once

#include <optional>

#include "core/prepare/prepared_plan.h"

namespace varibatch {

// The mean distance from a row to the nearest other row of its batch, by the cosine of the
// specification's embeddings, or else by its kernel. Large batches are sampled. Unset if no two
// rows can be compared.
std::optional<double> MeanNearestDistance(const std::shared_ptr<const Dataset>& dataset,
                                          const SamplerSpec& resolved, const Batches& batches,
                                          Computation& computation);

}  // namespace varibatch
