#pragma once

#include <cstdint>
#include <span>

#include "core/kernel/embedding.h"
#include "core/simd/kernel_row.h"
#include "core/simd/short_products.h"

namespace varibatch {

// Some rows, laid out for computing kernel values among them. T is float or double.
template <typename T>
struct Points {
  Points() = default;
  Points(Index count, Index dimensions)
      : panels(count, dimensions), half_norms(panels.padded()), classes(panels.padded()) {}
  Points(const Embedding& embedding, std::span<const Index> rows);

  static Index Bytes(Index count, Index dimensions) {
    return RoundUp(count, Panels<T>::kWidth) * (dimensions + 2) * Index{sizeof(T)};
  }

  void Set(Index i, const float* coordinates, int32_t row_class);

  Index count() const { return panels.count(); }
  // The length of a row of kernel values against these points. Those past count() mean nothing.
  Index padded() const { return panels.padded(); }
  // k(x, x).
  T Diagonal(const KernelForm& form, Index i) const {
    return form.gaussian ? 1 : static_cast<T>(2 * form.gain * half_norms[i] + form.same_class);
  }

  Panels<T> panels;
  Buffer<T> half_norms;
  Buffer<T> classes;
  // Empty, or the panels once more, which kernel values among these points then use.
  ShortPanels rounded;
};

// Sets `rounded`, unless the kernel is so narrow that its values could be off by a thousandth.
void RoundForSpeed(const KernelForm& form, Points<float>& points);

// Points first to last. As the right side of KernelRows, it starts on a panel's first point.
template <typename T>
struct PointRange {
  PointRange(const Points<T>& points, Index first, Index last)
      : points(points), first(first), last(last) {}
  explicit PointRange(const Points<T>& points) : PointRange(points, 0, points.count()) {}

  Index padded() const { return RoundUp(last - first, Panels<T>::kWidth); }

  const Points<T>& points;
  Index first;
  Index last;
};

// One row of b.padded() kernel values for each point of a.
template <typename T>
void KernelRows(const KernelForm& form, const PointRange<T>& a, const PointRange<T>& b, T* out);

// The kernel values of point i against all of the same points.
template <typename T>
void KernelRow(const KernelForm& form, const Points<T>& points, Index i, T* out) {
  KernelRows(form, PointRange(points, i, i + 1), PointRange(points), out);
}

// All kernel values among the points, in rows of points.padded().
Buffer<double> KernelMatrix(const KernelForm& form, const Points<double>& points);

}  // namespace varibatch
