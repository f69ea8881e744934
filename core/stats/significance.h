#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "core/base/computation.h"
#include "core/kernel/kernel.h"
#include "core/plan/spec.h"

namespace varibatch {

// The tests use the exact kernel matrix up to this many rows, and a low-rank factor above.
constexpr Index kMostExactTestRows = 2048;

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

// A kernel on the features alone, rbf by default, in the form that suits a test.
struct TestKernel {
  TestKernel(const std::shared_ptr<const Dataset>& dataset, KernelSpec spec,
             Computation& computation);

  // To report.
  Kernel asked;
  // To compute with: neither test changes when the features are shifted.
  Kernel centred;
};

// A statistic of `rows` rows, given a permutation of them.
struct Statistic {
  Index rows;
  // The multiply-adds in one evaluation.
  double work;
  std::function<double(std::span<const Index> permutation)> evaluate;
};

// Sets the statistic, the p-value and the number of permutations.
TestResult TestByPermutation(const Statistic& statistic, const TestOptions& options,
                             Computation& computation);

}  // namespace varibatch
