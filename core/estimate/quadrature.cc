#include "core/estimate/quadrature.h"

#include <cmath>
#include <numeric>
#include <vector>

#include "core/kernel/linear_algebra.h"

namespace varibatch {

Quadrature::Quadrature(const SamplerSetup& setup, Computation& computation)
    : kernel_(setup.kernel()) {
  const auto size = static_cast<double>(setup.spec.batch_size);
  const bool solves = setup.spec.weights == Weighting::kQuadrature;
  work_ = size * size * (2 * kernel_.work() + (solves ? 3 * size : 0));
  // Solving takes the kernel matrix and two copies.
  bytes_ =
      Points<double>::Bytes(setup.spec.batch_size, kernel_.embedding().dimensions() + 24 +
                                                       (solves ? 3 * setup.spec.batch_size : 0));
  computation.RequireBatchWork(work_, "use a smaller batch, or no MMD and no quadrature weights");
  mean_ = MeanEmbedding::Of(kernel_, setup.target, computation);
}

double Quadrature::Mmd(std::span<const Index> rows) const {
  constexpr Index kRowsAtOnce = Panels<double>::kWidth;
  const Points<double> points(kernel_.embedding(), rows);
  const Index size = points.count();
  Buffer<double> values(kRowsAtOnce, points.padded());
  double sum = 0;
  for (Index first = 0; first < size; first += kRowsAtOnce) {
    const PointRange some(points, first, std::min(size, first + kRowsAtOnce));
    const PointRange rest(points, first, size);
    KernelRows(kernel_.form(), some, rest, values.data());
    for (Index i = 0; i < some.last - first; ++i) {
      const double* row = &values[i * rest.padded()];
      sum += row[i] + 2 * std::accumulate(row + i + 1, row + size - first, 0.0);
    }
  }
  return Discrepancy(rows, std::vector(size, 1.0 / size), sum / size / size);
}

double Quadrature::Weigh(std::span<const Index> rows, std::span<float> weights) const {
  // Of the mean diagonal. It keeps the weights of duplicate and nearly dependent rows moderate.
  constexpr double kRidge = 1e-8;
  const Points<double> points(kernel_.embedding(), rows);
  const Index size = points.count();
  const Buffer<double> matrix = KernelMatrix(kernel_.form(), points);
  std::vector<double> solution(size);
  double trace = 0;
  for (Index i = 0; i < size; ++i) {
    solution[i] = mean_->values[rows[i]];
    trace += matrix[i * points.padded() + i];
  }
  if (trace > 0) {
    SolveWithRidge(matrix.data(), points.padded(), kRidge * trace / size, solution);
  } else {
    // All weights are equally good for rows of zeros.
    std::ranges::fill(solution, 1.0 / size);
  }
  double quadratic = 0;
  for (Index i = 0; i < size; ++i) {
    weights[i] = static_cast<float>(solution[i] * size);
    quadratic += solution[i] * std::inner_product(solution.begin(), solution.end(),
                                                  &matrix[i * points.padded()], 0.0);
  }
  return Discrepancy(rows, solution, quadratic);
}

double Quadrature::Discrepancy(std::span<const Index> rows, std::span<const double> weights,
                               double quadratic) const {
  double linear = 0;
  for (size_t i = 0; i < rows.size(); ++i) linear += weights[i] * mean_->values[rows[i]];
  return std::sqrt(std::max(0.0, quadratic - 2 * linear + mean_->squared_norm) * kernel_.unit());
}

}  // namespace varibatch
