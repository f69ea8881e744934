#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/base/computation.h"
#include "core/data/dataset.h"
#include "core/plan/spec.h"

namespace varibatch {

struct EmbeddingQuery {
  static constexpr Index kMostPlaces = 262144;

  KernelSpec kernel;
  TargetSpec target;
  // Either rows of the dataset, or points with its columns, one after another.
  std::span<const Index> rows;
  std::span<const float> points;
};

struct EmbeddingValues {
  std::vector<double> values;
  KernelSpec kernel;
  Approximation approximation;
};

EmbeddingValues EvaluateMeanEmbedding(const std::shared_ptr<const Dataset>& dataset,
                                      const EmbeddingQuery& query, Computation& computation);

}  // namespace varibatch
