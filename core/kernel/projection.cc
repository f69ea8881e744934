#include "core/kernel/projection.h"

#include <cmath>

#include "core/kernel/linear_algebra.h"
#include "core/simd/permutation.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

constexpr Index kProjectedAtOnce = 48;

}  // namespace

// Subspace iteration on a sample of the rows. Any orthonormal axes keep a sketch's bounds true, so
// rough ones will do.
Panels<float> PrincipalAxes(const RowVectors& vectors, Index count, Computation& computation) {
  constexpr int kIterations = 4;
  const Index width = vectors.dimensions;
  const Index rows = std::min(vectors.rows, std::clamp<Index>((1 << 24) / width, 64, 4096));
  Buffer<float> sample(rows, width);
  const Permutation order(vectors.rows, Random(0));
  for (Index i = 0; i < rows; ++i) vectors.page_in(order(i));
  for (Index i = 0; i < rows; ++i) vectors.get(order(i), &sample[i * width]);

  Buffer<float> axes(width, count);
  Buffer<float> scores(rows, count);
  Random random(1);
  for (float& value : scores) value = static_cast<float>(random.Unit() - 0.5);
  for (int iteration = 0;; ++iteration) {
    computation.ThrowIfCancelled();
    Products<float>({sample.data(), 1, width}, width,
                    {count, rows, Strided<float>{scores.data(), 1, count}}, axes.data());
    Orthonormalize(width, count, axes.data());
    Panels<float> panels(count, width, Strided<float>{axes.data(), 1, count});
    if (iteration == kIterations) return panels;
    Products<float>({sample.data(), width}, rows, panels, scores.data());
  }
}

Projection::Projection(const RowVectors& vectors, Computation& computation) : vectors_(vectors) {
  computation.RequireWork(1.0 * vectors.rows * vectors.dimensions * dimensions(),
                          "use fewer rows or columns");
  if (!is_whole()) axes_ = PrincipalAxes(vectors, kMostAxes, computation);
}

void Projection::Project(Index begin, Index end, const std::function<Index(Index)>& row_at,
                         const Visit& visit) const {
  const Index width = vectors_.dimensions;
  Buffer<float> rows(kProjectedAtOnce, width);
  Buffer<float> coordinates(is_whole() ? 0 : kProjectedAtOnce, kMostAxes);
  for (Index first = begin; first < end; first += kProjectedAtOnce) {
    const Index count = std::min(kProjectedAtOnce, end - first);
    for (Index i = 0; i < count; ++i) vectors_.get(row_at(first + i), &rows[i * width]);
    if (!is_whole()) Products<float>({rows.data(), width}, count, axes_, coordinates.data());
    visit({first, count, rows.data(), is_whole() ? rows.data() : coordinates.data()});
  }
}

void Projection::ForEachBlock(Computation& computation, const Visit& visit) const {
  computation.ParallelFor(
      "sketching", vectors_.rows, 64 * kProjectedAtOnce,
      [&](Index begin, Index end) { Project(begin, end, std::identity(), visit); });
}

void Projection::ForEachBlockOfSample(Index count, const Visit& visit) const {
  const Permutation order(vectors_.rows, Random(2));
  for (Index i = 0; i < count; ++i) vectors_.page_in(order(i));
  Project(0, count, order, visit);
}

Projection::Lengths Projection::Measure(const Block& block, Index i) const {
  // Covers the rounding in the difference of two squared lengths.
  constexpr float kTailMargin = 1e-5F;
  const float* row = block.rows + i * vectors_.dimensions;
  const float squared = Dot(row, row, vectors_.dimensions);
  if (is_whole()) return {squared, 0};
  const float* coordinates = block.coordinates + i * kMostAxes;
  const float rest = std::max(0.0F, squared - Dot(coordinates, coordinates, kMostAxes));
  return {squared, std::sqrt(rest + kTailMargin * squared)};
}

}  // namespace varibatch
