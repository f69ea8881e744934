#pragma once

#include <memory>
#include <optional>

#include "core/base/computation.h"
#include "core/data/dataset.h"
#include "core/plan/spec.h"

namespace varibatch {

// The rbf kernel's label_weight for a labelled dataset. Unset if `spec` leaves none to choose.
//
// At 1, each class is balanced by itself. That suits a classifier's gradient best and is cheapest,
// but a class that has only a few rows of each batch leaves little to balance. At 0.3 the features
// come first, and batches keep most of the balance that they would have without labels.
std::optional<double> ChooseLabelWeight(const std::shared_ptr<const Dataset>& dataset,
                                        const SamplerSpec& spec, Computation& computation);

}  // namespace varibatch
