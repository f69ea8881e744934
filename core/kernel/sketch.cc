#include "core/kernel/sketch.h"

#include <cmath>

#include "core/kernel/linear_algebra.h"
#include "core/simd/permutation.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

// Subspace iteration on a sample of the rows. Any orthonormal axes keep a sketch's bounds true, so
// rough ones will do.
Panels<float> PrincipalAxes(const Embedding& embedding, Index count, Job& job) {
  constexpr int kIterations = 4;
  const Index width = embedding.dimensions();
  const Index rows = std::min(embedding.rows(), std::clamp<Index>((1 << 24) / width, 64, 4096));
  Buffer<float> sample(rows, width);
  const Permutation order(embedding.rows(), Random(0));
  for (Index i = 0; i < rows; ++i) embedding.Get(order(i), &sample[i * width]);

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

Sketch Build(const Embedding& embedding, Index dimensions, Job& job) {
  // Covers the rounding in the difference of two squared lengths.
  constexpr float kTailMargin = 1e-5F;
  constexpr Index kRowsAtOnce = 48;
  const Index width = embedding.dimensions();
  job.RequireWork(1.0 * embedding.rows() * width * dimensions, "use fewer rows or columns");
  Sketch sketch{dimensions, Buffer<float>(embedding.rows(), dimensions),
                Buffer<Sketch::Lengths>(embedding.rows())};
  const bool whole = width == dimensions;
  const Panels<float> axes = whole ? Panels<float>() : PrincipalAxes(embedding, dimensions, job);
  job.ParallelFor("sketching", embedding.rows(), 64 * kRowsAtOnce, [&](Index begin, Index end) {
    Buffer<float> block(kRowsAtOnce, width);
    for (Index first = begin; first < end; first += kRowsAtOnce) {
      const Index count = std::min(kRowsAtOnce, end - first);
      float* out = &sketch.coordinates[first * dimensions];
      float* full = whole ? out : block.data();
      for (Index i = 0; i < count; ++i) embedding.Get(first + i, full + i * width);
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

}  // namespace

std::shared_ptr<const Sketch> Sketch::Of(const Embedding& embedding, Job& job) {
  const Index dimensions = std::min(kDimensions, embedding.dimensions());
  return job.Share(embedding.key() + "/sketch", [&] { return Build(embedding, dimensions, job); });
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
