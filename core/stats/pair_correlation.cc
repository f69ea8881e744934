#include "core/stats/pair_correlation.h"

#include <algorithm>

#include "core/base/random.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

// Sorted distances of random pairs of distinct rows, from one batch or from two.
std::vector<double> Distances(const Kernel& kernel, const Batches& batches, bool together,
                              Computation& computation) {
  constexpr Index kPairs = 200'000;
  const Embedding& embedding = kernel.embedding();
  const Index steps = batches.steps.size();
  const Index size = batches.batch_size;
  std::vector<double> distances(kPairs, -1);
  computation.ParallelFor("measuring pairs", kPairs, 4096, [&](Index first, Index last) {
    std::vector<float> x(embedding.dimensions());
    std::vector<float> y(embedding.dimensions());
    Random random(first);
    for (Index i = first; i < last; ++i) {
      const Index step = random.Below(steps);
      const Index other_step = together ? step : (step + 1 + random.Below(steps - 1)) % steps;
      const Index a = batches.indices[step * size + random.Below(size)];
      const Index b = batches.indices[other_step * size + random.Below(size)];
      if (a == b) continue;
      embedding.Get(a, x.data());
      embedding.Get(b, y.data());
      distances[i] = kernel.Distance(SquaredDistance(x.data(), y.data(), std::ssize(x)),
                                     kernel.dataset().ClassOf(a) == kernel.dataset().ClassOf(b));
    }
  });
  std::erase(distances, -1);
  std::ranges::sort(distances);
  return distances;
}

}  // namespace

std::vector<PairCorrelationBin> PairCorrelation(const Kernel& kernel, const Batches& batches,
                                                Computation& computation) {
  constexpr size_t kBins = 20;
  if (batches.steps.size() < 2 || batches.batch_size < 2) return {};
  const Kernel distances = kernel.ForDistances(computation);
  const std::vector<double> together = Distances(distances, batches, true, computation);
  const std::vector<double> apart = Distances(distances, batches, false, computation);
  const auto share_up_to = [](const std::vector<double>& sorted, double distance) {
    return static_cast<double>(std::ranges::upper_bound(sorted, distance) - sorted.begin()) /
           static_cast<double>(sorted.size());
  };
  std::vector<PairCorrelationBin> bins;
  double lower = -1;
  for (size_t bin = 1; bin <= kBins; ++bin) {
    double upper = apart[(bin * apart.size() - 1) / kBins];
    if (upper == apart.back()) upper = std::max(upper, together.back());
    // Equal distances can leave a bin empty.
    if (upper == lower) continue;
    bins.push_back({std::max(lower, 0.0), upper,
                    (share_up_to(together, upper) - share_up_to(together, lower)) /
                        (share_up_to(apart, upper) - share_up_to(apart, lower))});
    lower = upper;
  }
  return bins;
}

}  // namespace varibatch
