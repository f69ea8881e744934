#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/steps/batches.h"

namespace varibatch {

// A rank gets positions rank, rank + world_size, ... of each global batch.
struct Shard {
  void Validate() const;
  // The rows that each rank gets. Refuses a batch size that the ranks cannot share equally.
  Index RowsOf(Index batch_size) const;

  Index rank = 0;
  Index world_size = 1;
};

// One rank's part of one step.
struct RankBatch {
  std::span<const Index> indices;
  // Empty where every weight is 1.
  std::span<const float> weights;
  // These two are of the global batch.
  Index filled = 0;
  std::optional<double> mmd;
};

// Cuts a rank's parts out of global batches, which outlive it. For one thread.
class RankSlicer {
 public:
  RankSlicer(const Batches& batches, Shard shard) : batches_(batches), shard_(shard) {}

  // Valid until the next call.
  RankBatch At(Index step);

 private:
  const Batches& batches_;
  Shard shard_;
  std::vector<Index> indices_;
  std::vector<float> weights_;
};

}  // namespace varibatch
