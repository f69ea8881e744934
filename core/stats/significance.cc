#include "core/stats/significance.h"

#include <atomic>
#include <cmath>

#include "core/base/error.h"
#include "core/base/random.h"

namespace varibatch {
namespace {

KernelSpec WithoutLabels(KernelSpec spec) {
  if (spec.label_weight.value_or(0) != 0) {
    Fail(Reason::kInvalidRequest,
         "a test compares features alone, so it takes no label_weight; leave that out");
  }
  spec.label_weight = 0;
  return spec;
}

}  // namespace

TestKernel::TestKernel(const std::shared_ptr<const Dataset>& dataset, KernelSpec spec,
                       Computation& computation)
    : asked(dataset, WithoutLabels(spec), KernelType::kRbf, computation),
      centred(asked.ForDistances(computation)) {}

TestResult TestByPermutation(const Statistic& statistic, const TestOptions& options,
                             Computation& computation) {
  TestResult result;
  result.permutations = options.permutations.value_or(999);
  RequireRange("permutations", result.permutations, 1, 1'000'000);
  computation.RequireWork(statistic.work * result.permutations, "use fewer permutations or rows");
  result.statistic = statistic.evaluate(Iota(statistic.rows));
  // A tie counts against significance, even if rounding has broken it.
  const double threshold = result.statistic - 1e-6 * std::abs(result.statistic) - 1e-14;
  const Random sequence(options.seed);
  std::atomic<Index> as_large = 0;
  computation.ParallelFor("permuting", result.permutations, 4, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      Buffer<Index> permutation = Iota(statistic.rows);
      sequence.Fork(i).Shuffle<Index>(permutation);
      if (statistic.evaluate(permutation) >= threshold) ++as_large;
    }
  });
  result.p_value = static_cast<double>(1 + as_large) / static_cast<double>(1 + result.permutations);
  return result;
}

}  // namespace varibatch
