#pragma once

#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include "core/base/computation.h"
#include "core/base/random.h"
#include "core/data/dataset.h"
#include "core/methods/table.h"
#include "core/prepare/prepared_plan.h"

namespace varibatch {

// Three classes, with shares 70, 25 and 5%, each a box around its own centre.
inline std::shared_ptr<const Dataset> Clusters(Index rows, Index columns) {
  Random random(7);
  Matrix features = Matrix::Zeros(rows, columns);
  std::vector<int64_t> labels(rows);
  for (Index row = 0; row < rows; ++row) {
    labels[row] = (row % 20 >= 14 ? 1 : 0) + (row % 20 == 19 ? 1 : 0);
    Random centre(labels[row]);
    for (float& value : features.Row(row)) {
      value = static_cast<float>(centre.Unit() + 2 * random.Unit() - 1.5);
    }
  }
  return Dataset::Create(std::move(features), Labels::From(labels));
}

// Everything that a Computation needs, with nothing prepared yet.
struct Workshop {
  explicit Workshop(int threads = 1, StructureStore* store = nullptr)
      : cache(store), helpers(threads) {}

  StructureCache cache;
  ThreadPool helpers;
  Computation computation{cache, helpers};
};

inline SamplerSpec Spec(std::string_view method, Index batch_size) {
  SamplerSpec spec;
  spec.method = &FindMethod(method);
  spec.batch_size = batch_size;
  return spec;
}

// The largest distance, in standard errors, between a count and its binomial expectation.
inline double WorstDeviation(std::span<const Index> counts, std::span<const double> probabilities,
                             Index draws) {
  double worst = 0;
  for (size_t i = 0; i < counts.size(); ++i) {
    const double expected = probabilities[i] * draws;
    const double variance = expected * (1 - probabilities[i]) + 0.5;
    worst = std::max(worst, std::abs(counts[i] - expected) / std::sqrt(variance));
  }
  return worst;
}

}  // namespace varibatch
