#pragma once

#include <memory>
#include <vector>

#include "core/kernel/embedding.h"

namespace varibatch {

// Distances between rows, from which default radii and bandwidths are taken: every pair of a small
// dataset, and a fixed random sample of the pairs of a larger one.
struct PairSample {
  struct Pair {
    float squared_distance;
    bool same_class;
  };

  static std::shared_ptr<const PairSample> Of(const Embedding& embedding, Computation& computation);

  // A quantile of measure(pair). If duplicate rows make it 0, that of the other pairs.
  double Quantile(double share, const std::function<double(const Pair&)>& measure) const;

  std::vector<Pair> pairs;
};

}  // namespace varibatch
