#include "core/kernel/factor.h"

#include <cmath>
#include <numeric>
#include <vector>

#include "core/kernel/incremental_cholesky.h"
#include "core/kernel/linear_algebra.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

constexpr Index kFactorBlockRows = 256;

Factor ExactFactor(const Kernel& kernel, Index width, Computation& computation) {
  const Embedding& embedding = kernel.embedding();
  const auto feature_scale = static_cast<float>(std::sqrt(kernel.form().gain));
  const auto class_scale = static_cast<float>(std::sqrt(kernel.form().same_class));
  Factor factor{std::nullopt, Matrix::Zeros(embedding.rows(), width)};
  computation.ParallelFor(
      "factoring the kernel", embedding.rows(), kFactorBlockRows, [&](Index row, Index last) {
        for (; row < last; ++row) {
          const std::span<float> vector = factor.vectors.Row(row);
          embedding.Get(row, vector.data());
          if (!kernel.uses_labels()) continue;
          for (float& value : vector) value *= feature_scale;
          vector[embedding.dimensions() + kernel.dataset().ClassOf(row)] = class_scale;
        }
      });
  return factor;
}

// A point drawn in proportion to its variance, or -1 if none has any left.
Index DrawPivot(const IncrementalCholesky<double>& cholesky, Index count, Random& random) {
  std::vector<double> cumulative(count);
  double total = 0;
  for (Index i = 0; i < count; ++i) {
    cumulative[i] = total += cholesky.Independent(i) ? cholesky.Variance(i) : 0;
  }
  if (total == 0) return -1;
  return std::ranges::lower_bound(cumulative, (1 - random.Unit()) * total) - cumulative.begin();
}

struct Landmarks {
  std::vector<Index> rows;
  // The inverse of their kernel matrix's Cholesky factor.
  Panels<double> whitening;
};

Landmarks ChooseLandmarks(const Kernel& kernel, Index most, Computation& computation) {
  const Index rows = kernel.dataset().rows();
  std::vector<Index> candidates(std::min(rows, std::max<Index>(4096, 2 * most)));
  Permutation(rows, Random(0)).Fill(0, candidates);
  const Points<double> points(kernel.embedding(), candidates);
  IncrementalCholesky<double> cholesky(kernel.form(), points, most);
  std::vector<Index> pivots;
  for (Random random(1); std::ssize(pivots) < most;) {
    computation.ThrowIfCancelled();
    const Index pivot = DrawPivot(cholesky, points.count(), random);
    if (pivot < 0) break;
    cholesky.Add(pivot);
    pivots.push_back(pivot);
  }
  const Index count = std::ssize(pivots);
  Landmarks landmarks;
  Buffer<double> lower(count, count);
  for (Index i = 0; i < count; ++i) {
    landmarks.rows.push_back(candidates[pivots[i]]);
    for (Index j = 0; j <= i; ++j) lower[i * count + j] = cholesky.Factor(pivots[i], j);
  }
  InvertLower(count, lower.data());
  landmarks.whitening = Panels<double>(count, count, Strided<double>{lower.data(), count});
  return landmarks;
}

Factor NystromFactor(const Kernel& kernel, Index most, Computation& computation) {
  const Index rows = kernel.dataset().rows();
  computation.RequireWork(2.0 * rows * most * (kernel.work() + most),
                          "use fewer rows or a smaller batch");
  const Landmarks landmarks = ChooseLandmarks(kernel, most, computation);
  const Points<double> anchors(kernel.embedding(), landmarks.rows);
  const Index width = anchors.count();
  Factor factor{1, Matrix::Zeros(rows, std::max<Index>(width, 1))};
  if (width == 0) return factor;
  std::vector<double> traces(CeilDiv(rows, kFactorBlockRows));
  std::vector<double> captured(traces.size());
  computation.ParallelFor(
      "factoring the kernel", rows, kFactorBlockRows, [&](Index first, Index last) {
        std::vector<Index> block(last - first);
        std::iota(block.begin(), block.end(), first);
        const Points<double> points(kernel.embedding(), block);
        Buffer<double> values(points.count(), anchors.padded());
        Buffer<double> vectors(points.count(), anchors.padded());
        KernelRows(kernel.form(), PointRange(points), PointRange(anchors), values.data());
        Products<double>({values.data(), anchors.padded()}, points.count(), landmarks.whitening,
                         vectors.data());
        for (Index i = 0; i < points.count(); ++i) {
          const double* vector = &vectors[i * anchors.padded()];
          std::copy_n(vector, width, factor.vectors.Row(first + i).data());
          traces[first / kFactorBlockRows] += points.Diagonal(kernel.form(), i);
          captured[first / kFactorBlockRows] +=
              std::inner_product(vector, vector + width, vector, 0.0);
        }
      });
  factor.trace_error = std::max(0.0, 1 - std::accumulate(captured.begin(), captured.end(), 0.0) /
                                             std::accumulate(traces.begin(), traces.end(), 0.0));
  return factor;
}

}  // namespace

std::optional<Index> Factor::ExactWidth(const Kernel& kernel) {
  if (kernel.form().gaussian) return std::nullopt;
  return kernel.embedding().dimensions() +
         (kernel.uses_labels() ? kernel.dataset().labels.class_count() : 0);
}

Factor Factor::Of(const Kernel& kernel, Index width, Computation& computation) {
  const std::optional<Index> exact = ExactWidth(kernel);
  return exact && *exact <= width
             ? ExactFactor(kernel, *exact, computation)
             : NystromFactor(kernel, std::min(width, kernel.dataset().rows()), computation);
}

}  // namespace varibatch
