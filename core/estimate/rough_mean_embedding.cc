#include "core/estimate/rough_mean_embedding.h"

#include <vector>

#include "core/simd/vectors.h"

namespace varibatch {
namespace {

constexpr Index kStrip = 192;
constexpr Index kTile = 256;
// Sums are kept for each part and added in order, so they do not depend on the thread count.
constexpr Index kParts = 8;

// Adds the pairs of one strip of points with themselves and with those up to `end`, both ways.
void AddStrip(const KernelForm& form, const PointRange<float>& strip, Index end,
              const std::vector<float>& weights, double* sums) {
  const Points<float>& points = strip.points;
  Buffer<float> values(Panels<float>::kWidth, kTile);
  for (Index first = strip.first; first < end;) {
    const bool own = first == strip.first;
    const PointRange tile(points, first, own ? strip.last : std::min(end, first + kTile));
    const Index width = tile.last - tile.first;
    std::vector<float> columns(width);
    for (Index top = strip.first; top < strip.last; top += Panels<float>::kWidth) {
      const PointRange some(points, top, std::min(strip.last, top + Panels<float>::kWidth));
      KernelRows(form, some, tile, values.data());
      for (Index i = some.first; i < some.last; ++i) {
        const float* row = &values[(i - top) * tile.padded()];
        sums[i] += Dot(row, &weights[first], width);
        if (!own) AddScaled(row, weights[i], width, columns.data());
      }
    }
    for (Index j = 0; j < width; ++j) sums[first + j] += columns[j];
    first = tile.last;
  }
}

struct RoughMean : MeanEmbedding {};

RoughMean Build(const Kernel& kernel, const Target& target, Computation& computation) {
  computation.RequireWork(MeanEmbedder::PairWork(kernel, target.rows()) * target.support_size() / 2,
                          "use fewer rows or the cosine kernel");
  Buffer<Index> rows = target.Support();
  std::ranges::stable_sort(rows, {}, [&](Index row) { return kernel.dataset().ClassOf(row); });
  const Index count = rows.size();
  Points<float> points(kernel.embedding(), rows);
  RoundForSpeed(kernel.form(), points);
  const auto classes = points.classes.Slice(0, count);
  std::vector<float> weights;
  for (const Index row : rows) weights.push_back(static_cast<float>(target.Probability(row)));
  Buffer<double> sums(kParts, count);
  computation.ParallelFor("embedding the target", kParts, 1, [&](Index part, Index /*last*/) {
    for (Index first = part * kStrip; first < count; first += kParts * kStrip) {
      computation.ThrowIfCancelled();
      const PointRange strip(points, first, std::min(count, first + kStrip));
      const Index end =
          kernel.separates_classes()
              ? std::ranges::upper_bound(classes, classes[strip.last - 1]) - classes.begin()
              : count;
      AddStrip(kernel.form(), strip, end, weights, &sums[part * count]);
    }
  });
  RoughMean mean{{Buffer<double>(target.rows())}};
  for (Index i = 0; i < sums.size(); ++i) {
    mean.values[rows[i % count]] += sums[i];
    mean.squared_norm += weights[i % count] * sums[i];
  }
  return mean;
}

}  // namespace

std::shared_ptr<const MeanEmbedding> RoughMeanEmbedding(const Kernel& kernel, const Target& target,
                                                        Computation& computation) {
  if (!kernel.form().gaussian ||
      MeanEmbedder::ReferenceSize(kernel, target, target.rows()) < target.support_size()) {
    return MeanEmbedding::Of(kernel, target, computation);
  }
  return computation.Share({kernel, target}, [&] { return Build(kernel, target, computation); });
}

}  // namespace varibatch
