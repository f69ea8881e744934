#pragma once

#include <memory>
#include <span>

#include "core/base/computation.h"
#include "core/data/dataset.h"
#include "core/stats/significance.h"

namespace varibatch {

struct RowSet {
  std::shared_ptr<const Dataset> dataset;
  // Empty means every row.
  std::span<const Index> rows;
};

// The kernel two-sample test (Gretton et al., JMLR 2012), by the unbiased estimate of MMD^2.
TestResult TestMmd(const RowSet& first, const RowSet& second, const TestOptions& options,
                   Computation& computation);

}  // namespace varibatch
