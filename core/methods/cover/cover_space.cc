#include "core/methods/cover/cover_space.h"

#include <cmath>
#include <vector>

#include "core/base/random.h"
#include "core/kernel/projection.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

constexpr Index kDimensions = Projection::kMostAxes;
constexpr Index kRandomAxes = 8;
// What the random axes together keep of a row's squared length.
constexpr double kRandomShare = 0.03;

Panels<float> ChooseAxes(const RowVectors& whole, const Target& target, Computation& computation) {
  const RowVectors drawable{target.support_size(), whole.dimensions,
                            [&](Index i, float* out) { whole.get(target.SupportRow(i), out); },
                            [&](Index i) { whole.page_in(target.SupportRow(i)); }};
  Panels<float> axes = PrincipalAxes(drawable, kDimensions, computation);
  // A uniform number about 0 has a twelfth of its range's square for its variance.
  const double range = std::sqrt(12 * kRandomShare / kRandomAxes);
  Random random(0);
  for (Index axis = kDimensions - kRandomAxes; axis < kDimensions; ++axis) {
    for (Index t = 0; t < whole.dimensions; ++t)
      axes.at(axis, t) = static_cast<float>(range * (random.Unit() - 0.5));
  }
  return axes;
}

}  // namespace

RowVectors CoverSpace(const SamplerSetup& setup, Computation& computation) {
  RowVectors whole = RowVectors::Of(setup.kernel().embedding());
  if (whole.dimensions <= kDimensions) return whole;
  const auto axes = std::make_shared<Panels<float>>(ChooseAxes(whole, setup.target, computation));
  const auto get = [whole, axes](Index row, float* out) {
    const Index width = whole.dimensions;
    std::vector<float> values(width);
    whole.get(row, values.data());
    Products<float>({values.data(), width}, 1, *axes, out);
    const float kept = Dot(out, out, kDimensions);
    if (kept == 0) return;
    const float stretch = std::sqrt(Dot(values.data(), values.data(), width) / kept);
    for (float& coordinate : std::span(out, kDimensions)) coordinate *= stretch;
  };
  return {whole.rows, kDimensions, get, whole.page_in};
}

}  // namespace varibatch
