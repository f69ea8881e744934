#pragma once

#include <span>

#include "core/plan/sampler.h"

namespace varibatch {

// Completes a batch whose method could not: among a few times as many random rows of the target's
// support as are missing, it takes the one farthest from the batch, again and again.
class Filler {
 public:
  // Refuses a batch size at which that could pass the limit on work.
  Filler(const Kernel& kernel, const SamplerSetup& setup, Computation& computation);

  // Keeps the first `kept` rows, sets the others, and returns how many those are.
  Index Fill(Random& random, std::span<Index> rows, Index kept) const;

  // The most memory that Fill takes.
  Index Bytes(Index batch_size) const;

 private:
  Kernel kernel_;
  Target target_;
};

}  // namespace varibatch
