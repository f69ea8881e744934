#pragma once

#include <span>
#include <vector>

#include "core/base/types.h"

namespace varibatch {

// The steps first, first + 1, ..., last - 1.
struct StepRange {
  Index size() const { return last - first; }

  Index first = 0;
  Index last = 0;
};

// The global batches of consecutive steps, one after another.
struct Batches {
  Batches(StepRange steps, Index batch_size)
      : steps(steps),
        batch_size(batch_size),
        indices(steps.size() * batch_size),
        filled(steps.size()) {}

  std::span<Index> Rows(Index step) { return Part(std::span(indices), step); }
  std::span<const Index> Rows(Index step) const { return Part(std::span(indices), step); }
  std::span<float> Weights(Index step) { return Part(std::span(weights), step); }
  std::span<const float> Weights(Index step) const { return Part(std::span(weights), step); }

  StepRange steps;
  Index batch_size;
  std::vector<Index> indices;
  // Empty where every weight is 1.
  std::vector<float> weights;
  // By step: how many rows were put in because the method fell short. Samplers put them last.
  std::vector<Index> filled;
  // By step. Empty unless asked for.
  std::vector<double> mmd;

 private:
  template <typename T>
  std::span<T> Part(std::span<T> all, Index step) const {
    return all.subspan((step - steps.first) * batch_size, batch_size);
  }
};

}  // namespace varibatch
