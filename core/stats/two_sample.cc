#include "core/stats/two_sample.h"

#include <vector>

#include "core/base/error.h"
#include "core/stats/centred_kernel.h"

namespace varibatch {
namespace {

Index SizeOf(const RowSet& set, std::string_view name) {
  const Index size = set.rows.empty() ? set.dataset->rows() : std::ssize(set.rows);
  if (size < 2) {
    Fail(Reason::kInvalidRequest, "the ", name, " set has one row; give each set at least two");
  }
  for (const Index row : set.rows) {
    RequireRange(absl::StrCat("a row of the ", name, " set"), row, 0, set.dataset->rows() - 1);
  }
  return size;
}

void CopyRows(const RowSet& set, Index size, float* out) {
  for (Index i = 0; i < size; ++i) {
    const Index columns = set.dataset->columns();
    set.dataset->features.Read((set.rows.empty() ? i : set.rows[i]) * columns, columns,
                               out + i * columns);
  }
}

}  // namespace

TestResult TestMmd(const RowSet& first, const RowSet& second, const TestOptions& options,
                   Computation& computation) {
  constexpr Index kFactorWidth = 128;
  first.dataset->RequireFeatures();
  second.dataset->RequireFeatures();
  const Index columns = first.dataset->columns();
  if (second.dataset->source_columns() != first.dataset->source_columns()) {
    Fail(Reason::kInvalidRequest, "the first set has ", first.dataset->source_columns(),
         " columns and the second has ", second.dataset->source_columns(),
         "; compare sets with the same columns");
  }
  if (second.dataset->columns() != columns) {
    Fail(Reason::kInvalidRequest, "one set is a large sparse matrix, held as a projection, and ",
         "the other is not; upload both as one matrix, and compare two sets of its rows");
  }
  const Index m = SizeOf(first, "first");
  const Index n = SizeOf(second, "second");
  Matrix both = Matrix::Zeros(m + n, columns);
  CopyRows(first, m, both.Row(0).data());
  CopyRows(second, n, both.Row(m).data());
  const TestKernel kernel(Dataset::Create(std::move(both)), options.kernel, computation);
  const CentredKernel matrix(kernel.centred, kFactorWidth, computation);

  std::vector<int32_t> sets(m + n, 1);
  std::fill_n(sets.begin(), m, 0);
  const auto evaluate = [&](std::span<const Index> permutation) {
    const auto sums = matrix.SumWithin(sets, 2, permutation);
    // The centred matrix sums to 0, which gives the sum across the sets.
    const double across = -(sums[0].pairs + sums[1].pairs) / 2;
    return (sums[0].pairs - sums[0].diagonal) / m / (m - 1) +
           (sums[1].pairs - sums[1].diagonal) / n / (n - 1) - 2 * across / m / n;
  };
  TestResult result =
      TestByPermutation({m + n, matrix.SumWithinWork(), evaluate}, options, computation);
  result.statistic *= kernel.centred.unit();
  result.estimator = "unbiased U-statistic of MMD^2, " + matrix.Describe();
  result.kernel = kernel.asked.spec();
  result.approximation.kernel_trace_error = matrix.trace_error();
  return result;
}

}  // namespace varibatch
