#pragma once

#include <vector>

#include "core/data/matrix.h"

namespace varibatch {

// Gives each column a mean of 0 and a standard deviation of 1. A constant column becomes 0.
struct Standardization {
  // The matrix must be finite.
  static Standardization Of(const Matrix& matrix);

  // In place, so the matrix must own its values.
  void Apply(Matrix& matrix) const;

  std::vector<double> means;
  std::vector<double> deviations;
};

}  // namespace varibatch
