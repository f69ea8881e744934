#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/sampling/spec.h"

namespace varibatch {

struct TestOptions {
  KernelSpec kernel;
  std::optional<Index> permutations;
  uint64_t seed = 0;
};

struct TestResult {
  double statistic = 0;
  std::string estimator;
  double p_value = 1;
  Index permutations = 0;
  KernelSpec kernel;
  Approximation approximation;
};

}  // namespace varibatch
