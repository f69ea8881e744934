#include "core/data/standardization.h"

#include <cmath>

namespace varibatch {

Standardization Standardization::Of(const Matrix& matrix) {
  // Offsets from the first row keep a constant column's mean exact.
  const std::span<const float> first = matrix.Row(0);
  const auto rows = static_cast<double>(matrix.rows);
  std::vector<double> means(matrix.columns);
  for (Index i = 0; i < matrix.rows; ++i) {
    for (Index j = 0; j < matrix.columns; ++j) means[j] += double{matrix.Row(i)[j]} - first[j];
  }
  for (Index j = 0; j < matrix.columns; ++j) means[j] = first[j] + (means[j] / rows);

  std::vector<double> deviations(matrix.columns);
  for (Index i = 0; i < matrix.rows; ++i) {
    for (Index j = 0; j < matrix.columns; ++j) {
      const double offset = matrix.Row(i)[j] - means[j];
      deviations[j] += offset * offset;
    }
  }
  for (double& squares : deviations) squares = squares > 0 ? std::sqrt(squares / rows) : 1;
  return {std::move(means), std::move(deviations)};
}

void Standardization::Apply(Matrix& matrix) const {
  for (Index i = 0; i < matrix.rows; ++i) {
    const std::span<float> row = matrix.Row(i);
    for (Index j = 0; j < matrix.columns; ++j) {
      row[j] = static_cast<float>((row[j] - means[j]) / deviations[j]);
    }
  }
}

}  // namespace varibatch
