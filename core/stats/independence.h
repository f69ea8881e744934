#pragma once

#include <memory>

#include "core/base/computation.h"
#include "core/data/dataset.h"
#include "core/stats/significance.h"

namespace varibatch {

// The kernel independence test (Gretton et al., NeurIPS 2007), by the biased estimate of HSIC:
// between the features of `dataset` and those of `other`, or its own labels if `other` is null.
TestResult TestHsic(const std::shared_ptr<const Dataset>& dataset,
                    const std::shared_ptr<const Dataset>& other, const KernelSpec& other_kernel,
                    const TestOptions& options, Computation& computation);

}  // namespace varibatch
