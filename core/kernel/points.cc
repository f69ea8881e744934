#include "core/kernel/points.h"

#include <cmath>
#include <numeric>
#include <vector>

#include "core/simd/vectors.h"

namespace varibatch {

template <typename T>
Points<T>::Points(const Embedding& embedding, std::span<const Index> rows)
    : Points(std::ssize(rows), embedding.dimensions()) {
  std::vector<float> coordinates(embedding.dimensions());
  for (Index i = 0; i < count(); ++i) {
    embedding.Get(rows[i], coordinates.data());
    Set(i, coordinates.data(), embedding.dataset().ClassOf(rows[i]));
  }
}

template <typename T>
void Points<T>::Set(Index i, const float* coordinates, int32_t row_class) {
  panels.Set(i, coordinates);
  classes[i] = static_cast<T>(row_class);
  if constexpr (std::is_same_v<T, float>) {
    half_norms[i] = Dot(coordinates, coordinates, panels.depth()) / 2;
  } else {
    const auto add_square = [](double sum, double x) { return sum + x * x; };
    half_norms[i] = std::accumulate(coordinates, coordinates + panels.depth(), 0.0, add_square) / 2;
  }
}

template <typename T>
void KernelRows(const KernelForm& form, const PointRange<T>& a, const PointRange<T>& b, T* out) {
  const Index stride = b.padded();
  const PanelRange range{b.first, b.last, b.points.panels.depth()};
  for (Index first = a.first; first < a.last;) {
    const Index last = std::min(a.last, RoundUp(first + 1, Panels<T>::kWidth));
    if (a.points.rounded.empty() || b.points.rounded.empty()) {
      Products(a.points.panels.From(first), last - first, b.points.panels, range, out, stride);
    } else if constexpr (std::is_same_v<T, float>) {
      Products(a.points.rounded, first, last - first, b.points.rounded, range, out, stride);
    }
    for (; first < last; ++first, out += stride) {
      FinishKernelRow(form,
                      {a.points.half_norms[first], a.points.classes[first],
                       &b.points.half_norms[b.first], &b.points.classes[b.first], stride},
                      out);
      // A narrow bandwidth would magnify the rounding error in a point's distance to itself.
      if (form.gaussian && &a.points == &b.points && first >= b.first && first < b.last) {
        out[first - b.first] = 1;
      }
    }
  }
}

void RoundForSpeed(const KernelForm& form, Points<float>& points) {
  const float squared = 2 * std::ranges::max(points.half_norms);
  if (squared < 1e-20F || (form.gaussian && form.gain * squared > 32)) return;
  points.rounded = ShortPanels(points.panels, std::sqrt(squared));
}

Buffer<double> KernelMatrix(const KernelForm& form, const Points<double>& points) {
  Buffer<double> matrix(points.count(), points.padded());
  KernelRows(form, PointRange(points), PointRange(points), matrix.data());
  return matrix;
}

template struct Points<float>;
template struct Points<double>;
template void KernelRows(const KernelForm&, const PointRange<float>&, const PointRange<float>&,
                         float*);
template void KernelRows(const KernelForm&, const PointRange<double>&, const PointRange<double>&,
                         double*);

}  // namespace varibatch
