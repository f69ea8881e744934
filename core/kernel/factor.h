#pragma once

#include <optional>

#include "core/kernel/kernel.h"

namespace varibatch {

// One vector for each row, whose dot products are the kernel's values or approximate them.
struct Factor {
  // The width of the exact factor of a cosine or linear kernel. An rbf kernel has none.
  static std::optional<Index> ExactWidth(const Kernel& kernel);

  // The exact factor if it is no wider than `width`. Otherwise the Nystrom approximation, on up to
  // `width` rows chosen by randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber, 2022).
  static Factor Of(const Kernel& kernel, Index width, Computation& computation);

  // The share of the kernel matrix's trace that is left out, unless the factor is exact.
  std::optional<double> trace_error;
  Matrix vectors;
};

}  // namespace varibatch
