#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/base/job.h"
#include "core/data/dataset.h"
#include "core/plan/spec.h"

namespace varibatch {

// The SelectRowsResponse message, which defines each field.
struct Selection {
  std::vector<Index> rows;
  Index filled = 0;
  Approximation approximation;
};

// Chooses spec.batch_size rows greedily among all that can be drawn, going on from `given`.
Selection SelectRows(const std::shared_ptr<const Dataset>& dataset, SamplerSpec spec,
                     std::span<const Index> given, Job& job);

}  // namespace varibatch
