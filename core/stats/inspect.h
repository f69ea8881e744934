#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/base/buffer.h"
#include "core/prepare/prepared_plan.h"
#include "core/stats/pair_correlation.h"

namespace varibatch {

// What a specification's batches look like; see the SamplerSummary message.
struct Inspection {
  std::shared_ptr<const PreparedPlan> plan;
  // The plan's, with the errors of the marginals and of the MMD.
  Approximation approximation;
  // By row.
  Buffer<double> marginals;
  // By class: its share of the batches.
  std::vector<double> class_shares;
  std::vector<PairCorrelationBin> pair_correlation;
  double mean_mmd = 0;
  double uniform_mean_mmd = 0;
  double mean_filled = 0;
  std::optional<double> nearest_distance;
  std::optional<double> uniform_nearest_distance;
};

Inspection Inspect(const std::shared_ptr<const Dataset>& dataset, const SamplerSpec& spec,
                   std::optional<Index> batches, Computation& computation);

}  // namespace varibatch
