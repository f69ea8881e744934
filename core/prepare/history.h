#pragma once

#include <memory>

#include "core/prepare/prepared_plan.h"

namespace varibatch {

// Finds which rows the specification's history trained on, by preparing each of its plans again on
// the dataset's first rows. A plan that has another id there is forgotten, with all before it.
// Null without a history.
std::shared_ptr<const Past> RecallHistory(const std::shared_ptr<const Dataset>& dataset,
                                          const SamplerSpec& spec, Computation& computation);

// The Plan message defines it. It keeps the share of the epoch that was trained on.
Index EpochOffset(std::span<const Segment> history, const Schedule& schedule);

}  // namespace varibatch
