#pragma once

#include <span>

#include "core/kernel/kernel.h"

namespace varibatch {

// The eigendecomposition of L = sqrt(q) K sqrt(q), for a kernel matrix K and weights q by row.
struct Spectrum {
  // Of every row, with `weights` empty for equal ones. Exact for small datasets and for cosine and
  // linear kernels of moderate width; otherwise that of a factor of `width` columns.
  static Spectrum Of(const Kernel& kernel, std::span<const double> weights, Index width,
                     Computation& computation);
  // Whether `width` has no effect.
  static bool IsExact(const Kernel& kernel);
  // Exactly, of some rows.
  static Spectrum OfRows(const Kernel& kernel, std::span<const Index> rows,
                         std::span<const double> weights, Computation& computation);

  Index rank() const { return values.size(); }
  auto Fields() { return std::tie(rows, values, vectors, trace_error); }

  Index rows = 0;
  // Positive, largest first.
  Buffer<double> values;
  // rows by rank(): each column is an eigenvector.
  Buffer<float> vectors;
  // The factor's; negative if the spectrum is exact.
  double trace_error = -1;
};

}  // namespace varibatch
