#include "core/stats/nearest_distance.h"

#include <limits>
#include <numeric>
#include <vector>

#include "core/kernel/row_vectors.h"
#include "core/plan/method.h"
#include "core/simd/permutation.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

using PairDistance = std::function<double(double squared, Index row, Index other)>;

struct NearestSum {
  double distance = 0;
  Index rows = 0;
};

NearestSum SumNearest(const RowVectors& vectors, const PairDistance& distance,
                      std::span<const Index> rows, Random random) {
  constexpr Index kMostProbes = 32;
  if (rows.size() < 2) return {};
  const Index width = vectors.dimensions;
  std::vector<Index> probes(std::min(kMostProbes, std::ssize(rows)));
  Permutation(std::ssize(rows), random).Fill(0, probes);
  Buffer<float> points(std::ssize(probes) + 1, width);
  for (Index i = 0; i < std::ssize(probes); ++i) vectors.get(rows[probes[i]], &points[i * width]);
  float* other = &points[std::ssize(probes) * width];
  std::vector<double> nearest(probes.size(), std::numeric_limits<double>::infinity());
  for (Index place = 0; place < std::ssize(rows); ++place) {
    vectors.get(rows[place], other);
    for (Index i = 0; i < std::ssize(probes); ++i) {
      if (probes[i] == place) continue;
      const float squared = SquaredDistance(&points[i * width], other, width);
      nearest[i] = std::min(nearest[i], distance(squared, rows[probes[i]], rows[place]));
    }
  }
  return {std::accumulate(nearest.begin(), nearest.end(), 0.0), std::ssize(probes)};
}

}  // namespace

std::optional<double> MeanNearestDistance(const std::shared_ptr<const Dataset>& dataset,
                                          const SamplerSpec& resolved, const Batches& batches,
                                          Computation& computation) {
  const bool by_signals = resolved.signals && resolved.method->signals == SignalKind::kEmbedding;
  if (!by_signals && !dataset->has_features()) return std::nullopt;
  std::optional<Kernel> kernel;
  if (!by_signals)
    kernel =
        Kernel(dataset, resolved.kernel, KernelType::kRbf, computation).ForDistances(computation);
  const RowVectors vectors =
      kernel ? RowVectors::Of(kernel->embedding()) : RowVectors::DirectionsOf(resolved.signals);
  const PairDistance distance = [&](double squared, Index row, Index other) {
    return kernel ? kernel->Distance(squared, dataset->ClassOf(row) == dataset->ClassOf(other))
                  : squared / 2;
  };
  std::vector<NearestSum> sums(batches.steps.size());
  computation.ParallelFor("finding nearest rows", std::ssize(sums), 1,
                          [&](Index i, Index /*last*/) {
                            const auto all = batches.Rows(batches.steps.first + i);
                            std::vector<Index> rows;
                            std::ranges::copy_if(all, std::back_inserter(rows), [&](Index row) {
                              return !by_signals || HasDirection(*resolved.signals, row);
                            });
                            sums[i] = SumNearest(vectors, distance, rows, Random(i));
                          });
  NearestSum total;
  for (const NearestSum& sum : sums) total = {total.distance + sum.distance, total.rows + sum.rows};
  if (total.rows == 0) return std::nullopt;
  return total.distance / static_cast<double>(total.rows);
}

}  // namespace varibatch
