#include "core/kernel/row_vectors.h"

#include <cmath>
#include <limits>

#include "core/simd/vectors.h"

namespace varibatch {
namespace {

void WriteDirection(const Signals& signals, Index row, float* out) {
  const Index width = signals.width();
  if (signals.form.kind == SignalKind::kEmbedding) {
    const int8_t* values = signals.Embedding(row).data();
#pragma omp simd
    for (Index t = 0; t < width; ++t) out[t] = values[t];
  } else {
    // Scaled first, so that no square leaves float's range.
    float largest = std::numeric_limits<float>::min();
    for (const float value : signals.Gradient(row)) largest = std::max(largest, std::abs(value));
    std::ranges::transform(signals.Gradient(row), out, [&](float x) { return x / largest; });
  }
  const float squared = Dot(out, out, width);
  const float scale = squared > 0 ? 1 / std::sqrt(squared) : 0;
#pragma omp simd
  for (Index t = 0; t < width; ++t) out[t] *= scale;
}

}  // namespace

RowVectors RowVectors::Of(const Embedding& embedding) {
  return {embedding.rows(), embedding.dimensions(),
          [embedding](Index row, float* out) { embedding.Get(row, out); },
          [embedding](Index row) { embedding.dataset().features.PageIn(row); }};
}

RowVectors RowVectors::DirectionsOf(std::shared_ptr<const Signals> signals) {
  return {signals->rows(), signals->width(), [signals = std::move(signals)](Index row, float* out) {
            WriteDirection(*signals, row, out);
          }};
}

bool HasDirection(const Signals& signals, Index row) {
  const auto any = [](auto values) {
    return std::ranges::any_of(values, [](auto x) { return x != 0; });
  };
  return signals.form.kind == SignalKind::kEmbedding ? any(signals.Embedding(row))
                                                     : any(signals.Gradient(row));
}

}  // namespace varibatch
