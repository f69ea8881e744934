#pragma once

#include <functional>
#include <memory>
#include <span>

#include "core/plan/sampler.h"

namespace varibatch {

// The similarity that herded epochs balance their batches in. Immutable and thread-safe.
class PoolKernel {
 public:
  // The kernel among some rows, as RowExchange::Problem takes it.
  struct Block {
    std::function<void(Index first, Index last, float* out)> kernel_rows;
    float largest_value;
  };

  virtual ~PoolKernel() = default;

  // The kernel is 0 between rows of different groups.
  virtual int32_t GroupOf(Index row) const = 0;
  // `rows` are of one group. The block is asked for one panel of rows at a time.
  virtual Block Among(std::span<const Index> rows) const = 0;
};

// The setup's kernel, computed in the sketch.
std::shared_ptr<const PoolKernel> MakeFeatureKernel(const SamplerSetup& setup,
                                                    Computation& computation);

}  // namespace varibatch
