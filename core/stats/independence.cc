#include "core/stats/independence.h"

#include "core/base/error.h"
#include "core/stats/centred_kernel.h"

namespace varibatch {
namespace {

constexpr std::string_view kEstimator = "biased V-statistic of HSIC, ";

// The kernel on labels is 1 within a class and 0 across.
TestResult AgainstLabels(const Kernel& kernel, const TestOptions& options,
                         Computation& computation) {
  const Labels& labels = kernel.dataset().labels;
  const Index rows = kernel.dataset().rows();
  const CentredKernel matrix(kernel, 128, computation);
  const auto evaluate = [&](std::span<const Index> permutation) {
    double sum = 0;
    for (const auto& group : matrix.SumWithin(labels.classes, labels.class_count(), permutation)) {
      sum += group.pairs;
    }
    return sum / rows / rows;
  };
  TestResult result =
      TestByPermutation({rows, matrix.SumWithinWork(), evaluate}, options, computation);
  result.estimator = absl::StrCat(kEstimator, matrix.Describe());
  result.approximation.kernel_trace_error = matrix.trace_error();
  return result;
}

TestResult AgainstFeatures(const Kernel& kernel, const Kernel& other, const TestOptions& options,
                           Computation& computation) {
  const Index rows = kernel.dataset().rows();
  const CentredKernel left(kernel, 64, computation);
  const CentredKernel right(other, 64, computation);
  const auto evaluate = [&](std::span<const Index> permutation) {
    return left.InnerProduct(right, permutation) / rows / rows;
  };
  TestResult result =
      TestByPermutation({rows, left.InnerProductWork(right), evaluate}, options, computation);
  result.statistic *= other.unit();
  result.estimator = absl::StrCat(kEstimator, left.Describe(), " and ", right.Describe());
  result.approximation.kernel_trace_error = std::max(left.trace_error(), right.trace_error());
  return result;
}

}  // namespace

TestResult TestHsic(const std::shared_ptr<const Dataset>& dataset,
                    const std::shared_ptr<const Dataset>& other, const KernelSpec& other_kernel,
                    const TestOptions& options, Computation& computation) {
  if (!other && dataset->labels.empty()) {
    Fail(Reason::kLabelsRequired,
         "the dataset has no labels to test against; load it with labels or name another dataset");
  }
  if (other && other->rows() != dataset->rows()) {
    Fail(Reason::kInvalidRequest, "the datasets have ", dataset->rows(), " and ", other->rows(),
         " rows; the test pairs them row by row, so give both the same number");
  }
  const TestKernel kernel(dataset, options.kernel, computation);
  TestResult result =
      other ? AgainstFeatures(kernel.centred, TestKernel(other, other_kernel, computation).centred,
                              options, computation)
            : AgainstLabels(kernel.centred, options, computation);
  result.statistic *= kernel.centred.unit();
  result.kernel = kernel.asked.spec();
  return result;
}

}  // namespace varibatch
