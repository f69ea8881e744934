#include "core/kernel/sketch.h"

#include <cmath>

#include "core/kernel/linear_algebra.h"
#include "core/simd/permutation.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

// Subspace iteration on a sample of the rows. Any orthonormal axes keep a sketch's bounds true, so
// rough ones will do.
Panels<float> PrincipalAxes(const RowVectors& vectors, Index count, Job& job) {
  constexpr int kIterations = 4;
  const Index width = vectors.dimensions;
  const Index rows = std::min(vectors.rows, std::clamp<Index>((1 << 24) / width, 64, 4096));
  Buffer<float> sample(rows, width);
  const Permutation order(vectors.rows, Random(0));
  for (Index i = 0; i < rows; ++i) vectors.get(order(i), &sample[i * width]);

  Buffer<float> axes(width, count);
  Buffer<float> scores(rows, count);
  Random random(1);
  for (float& value : scores) value = static_cast<float>(random.Unit() - 0.5);
  for (int iteration = 0;; ++iteration) {
    job.ThrowIfCancelled();
    Products<float>({sample.data(), 1, width}, width,
                    {count, rows, Strided<float>{scores.data(), 1, count}}, axes.data());
    Orthonormalize(width, count, axes.data());
    Panels<float> panels(count, width, Strided<float>{axes.data(), 1, count});
    if (iteration == kIterations) return panels;
    Products<float>({sample.data(), width}, rows, panels, scores.data());
  }
}

}  // namespace

Sketch Sketch::Build(const RowVectors& vectors, Job& job) {
  // Covers the rounding in the difference of two squared lengths.
  constexpr float kTailMargin = 1e-5F;
  constexpr Index kRowsAtOnce = 48;
  const Index width = vectors.dimensions;
  const Index dimensions = std::min(kDimensions, width);
  job.RequireWork(1.0 * vectors.rows * width * dimensions, "use fewer rows or columns");
  Sketch sketch{dimensions, Buffer<float>(vectors.rows, dimensions),
                Buffer<Sketch::Lengths>(vectors.rows)};
  const bool whole = width == dimensions;
  const Panels<float> axes = whole ? Panels<float>() : PrincipalAxes(vectors, dimensions, job);
  job.ParallelFor("sketching", vectors.rows, 64 * kRowsAtOnce, [&](Index begin, Index end) {
    Buffer<float> block(kRowsAtOnce, width);
    for (Index first = begin; first < end; first += kRowsAtOnce) {
      const Index count = std::min(kRowsAtOnce, end - first);
      float* out = &sketch.coordinates[first * dimensions];
      float* full = whole ? out : block.data();
      for (Index i = 0; i < count; ++i) vectors.get(first + i, full + i * width);
      if (!whole) Products<float>({full, width}, count, axes, out);
      for (Index i = 0; i < count; ++i, full += width, out += dimensions) {
        const float squared = Dot(full, full, width);
        const float rest = std::max(0.0F, squared - Dot(out, out, dimensions));
        sketch.lengths[first + i] = {squared, whole ? 0 : std::sqrt(rest + kTailMargin * squared)};
      }
    }
  });
  return sketch;
}

std::shared_ptr<const Sketch> Sketch::Of(const Embedding& embedding, Job& job) {
  return job.Share(embedding.key() + "/sketch",
                   [&] { return Build(RowVectors::Of(embedding), job); });
}

Points<float> Sketch::Gather(const Dataset& dataset, std::span<const Index> rows) const {
  constexpr Index kAhead = 8;
  Points<float> points(std::ssize(rows), dimensions);
  for (Index i = 0; i < points.count(); ++i) {
    if (i + kAhead < points.count()) Prefetch(rows[i + kAhead]);
    points.panels.Set(i, Row(rows[i]));
    points.half_norms[i] = lengths[rows[i]].squared / 2;
    points.classes[i] = static_cast<float>(dataset.ClassOf(rows[i]));
  }
  return points;
}

}  // namespace varibatch
