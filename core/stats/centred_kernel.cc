#include "core/stats/centred_kernel.h"

#include <numeric>

#include "core/kernel/points.h"
#include "core/simd/vectors.h"
#include "core/stats/significance.h"

namespace varibatch {
namespace {

void Centre(Index rows, Index stride, Buffer<double>& matrix) {
  std::vector<double> means(rows);
  for (Index i = 0; i < rows; ++i) {
    means[i] = std::accumulate(&matrix[i * stride], &matrix[i * stride] + rows, 0.0) / rows;
  }
  const double overall = std::accumulate(means.begin(), means.end(), 0.0) / rows;
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < rows; ++j) matrix[i * stride + j] += overall - means[i] - means[j];
  }
}

void Centre(Matrix& vectors) {
  std::vector<double> sums(vectors.columns);
  for (Index row = 0; row < vectors.rows; ++row) {
    std::ranges::transform(sums, vectors.Row(row), sums.begin(), std::plus());
  }
  for (Index row = 0; row < vectors.rows; ++row) {
    for (Index t = 0; t < vectors.columns; ++t) {
      vectors.Row(row)[t] -= static_cast<float>(sums[t] / vectors.rows);
    }
  }
}

template <typename Values>
double SumOfSquares(const Values& values) {
  return std::accumulate(values.begin(), values.end(), 0.0,
                         [](double sum, double value) { return sum + value * value; });
}

}  // namespace

CentredKernel::CentredKernel(const Kernel& kernel, Index width, Computation& computation)
    : rows_(kernel.dataset().rows()), diagonal_(rows_) {
  if (rows_ <= kMostExactTestRows) {
    computation.RequireWork(2 * kernel.work() * rows_ * rows_, "use fewer columns");
    const Points<double> points(kernel.embedding(), Iota(rows_));
    stride_ = points.padded();
    matrix_ = KernelMatrix(kernel.form(), points);
    Centre(rows_, stride_, matrix_);
    for (Index i = 0; i < rows_; ++i) diagonal_[i] = matrix_[i * stride_ + i];
  } else {
    factor_ = Factor::Of(kernel, width, computation);
    Centre(factor_.vectors);
    for (Index i = 0; i < rows_; ++i) diagonal_[i] = SumOfSquares(factor_.vectors.Row(i));
  }
}

std::vector<CentredKernel::GroupSums> CentredKernel::SumWithin(
    std::span<const int32_t> groups, Index group_count, std::span<const Index> permutation) const {
  std::vector<GroupSums> sums(group_count);
  for (Index i = 0; i < rows_; ++i) sums[groups[permutation[i]]].diagonal += diagonal_[i];
  if (exact()) {
    std::vector<std::vector<Index>> members(group_count);
    for (Index i = 0; i < rows_; ++i) {
      const int32_t group = groups[permutation[i]];
      double earlier = 0;
      for (const Index j : members[group]) earlier += matrix_[i * stride_ + j];
      sums[group].pairs += 2 * earlier + diagonal_[i];
      members[group].push_back(i);
    }
    return sums;
  }
  const Index width = factor_.vectors.columns;
  Matrix totals = Matrix::Zeros(group_count, width);
  for (Index i = 0; i < rows_; ++i) {
    AddScaled(factor_.vectors.Row(i).data(), 1, width, totals.Row(groups[permutation[i]]).data());
  }
  for (Index group = 0; group < group_count; ++group)
    sums[group].pairs = SumOfSquares(totals.Row(group));
  return sums;
}

double CentredKernel::InnerProduct(const CentredKernel& other,
                                   std::span<const Index> permutation) const {
  if (exact()) {
    double sum = 0;
    for (Index i = 0; i < rows_; ++i) {
      const double* row = &other.matrix_[permutation[i] * stride_];
      double earlier = 0;
      for (Index j = 0; j < i; ++j) earlier += matrix_[i * stride_ + j] * row[permutation[j]];
      sum += 2 * earlier + diagonal_[i] * row[permutation[i]];
    }
    return sum;
  }
  // The squared Frobenius norm of the two factors' cross-covariance.
  constexpr Index kRowsAtOnce = 128;
  constexpr Index kWidth = Panels<float>::kWidth;
  const Matrix& left = factor_.vectors;
  const Matrix& right = other.factor_.vectors;
  Panels<float> columns(right.columns, kRowsAtOnce);
  Buffer<float> part(left.columns, columns.padded());
  Buffer<float> cross(left.columns, columns.padded());
  for (Index first = 0; first < rows_; first += kRowsAtOnce) {
    const Index count = std::min(kRowsAtOnce, rows_ - first);
    for (Index i = 0; i < count; ++i) {
      const float* row = right.Row(permutation[first + i]).data();
      for (Index j = 0; j < right.columns; j += kWidth) {
        std::copy_n(row + j, std::min(kWidth, right.columns - j), &columns.at(j, i));
      }
    }
    Products({left.Row(first).data(), 1, left.columns}, left.columns, columns,
             {0, right.columns, count}, part.data(), columns.padded());
    AddScaled(part.data(), 1, part.size(), cross.data());
  }
  return SumOfSquares(cross);
}

double CentredKernel::InnerProductWork(const CentredKernel& other) const {
  return exact() ? SumWithinWork()
                 : 1.0 * rows_ * factor_.vectors.columns * other.factor_.vectors.columns;
}

std::string CentredKernel::Describe() const {
  if (!factor_.trace_error) return "exact kernel";
  return absl::StrCat("Nystrom kernel of rank ", factor_.vectors.columns);
}

}  // namespace varibatch
