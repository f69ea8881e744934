#include "core/kernel/pair_sample.h"

#include <algorithm>
#include <cmath>

#include "core/base/random.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

constexpr Index kPairs = 32768;

std::vector<std::pair<Index, Index>> ChoosePairs(Index rows) {
  std::vector<std::pair<Index, Index>> chosen;
  if (rows <= kPairs && rows * (rows - 1) / 2 <= 2 * kPairs) {
    for (Index a = 0; a < rows; ++a) {
      for (Index b = 0; b < a; ++b) chosen.emplace_back(a, b);
    }
    return chosen;
  }
  Random random(0);
  for (Index i = 0; i < kPairs; ++i) {
    const Index a = random.Below(rows);
    chosen.emplace_back(a, (a + 1 + random.Below(rows - 1)) % rows);
  }
  return chosen;
}

// Interpolated between neighbours; 0 if there are no values.
double QuantileOf(std::vector<double>& values, double share) {
  if (values.empty()) return 0;
  const double position = share * static_cast<double>(values.size() - 1);
  const auto lower = values.begin() + static_cast<Index>(position);
  std::ranges::nth_element(values, lower);
  if (lower + 1 == values.end()) return *lower;
  const double upper = *std::min_element(lower + 1, values.end());
  return *lower + (upper - *lower) * (position - std::floor(position));
}

}  // namespace

std::shared_ptr<const PairSample> PairSample::Of(const Embedding& embedding,
                                                 Computation& computation) {
  return computation.Share({embedding.labelled_id()}, [&] {
    const auto chosen = ChoosePairs(embedding.rows());
    const Dataset& dataset = embedding.dataset();
    PairSample sample{std::vector<Pair>(chosen.size())};
    computation.ParallelFor(
        "measuring distances", std::ssize(chosen), 1024, [&](Index first, Index last) {
          for (Index i = first; i < last; ++i) {
            dataset.features.PageIn(chosen[i].first);
            dataset.features.PageIn(chosen[i].second);
          }
          std::vector<float> x(embedding.dimensions());
          std::vector<float> y(embedding.dimensions());
          for (Index i = first; i < last; ++i) {
            const auto [a, b] = chosen[i];
            embedding.Get(a, x.data());
            embedding.Get(b, y.data());
            sample.pairs[i] = {SquaredDistance(x.data(), y.data(), std::ssize(x)),
                               dataset.ClassOf(a) == dataset.ClassOf(b)};
          }
        });
    return sample;
  });
}

double PairSample::Quantile(double share, const std::function<double(const Pair&)>& measure) const {
  std::vector<double> values(pairs.size());
  std::ranges::transform(pairs, values.begin(), measure);
  if (const double quantile = QuantileOf(values, share); quantile > 0) return quantile;
  std::erase(values, 0.0);
  return QuantileOf(values, share);
}

}  // namespace varibatch
