#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/steps/batches.h"
#include "core/steps/micro_batches.h"

namespace varibatch {

// A rank gets positions rank, rank + world_size, ... of each global batch, unless rows are packed.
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
  // With micro-batches: the rows part after part, where each part ends, and each row's weight
  // within its own. The mean over the parts of their weighted means is the whole's.
  std::span<const Index> part_indices;
  std::span<const Index> part_ends;
  std::span<const float> part_weights;
};

// Cuts a rank's rows out of global batches, which outlive it. For one thread.
class RankSlicer {
 public:
  RankSlicer(const Batches& batches, Shard shard, const MicroBatches& parts = {})
      : batches_(batches),
        shard_(shard),
        parts_(parts),
        cutter_(parts),
        packer_(parts.packing.value_or(Packing())) {}

  // Valid until the next call.
  RankBatch At(Index step);

 private:
  void TakeEveryNth(Index step, RankBatch& batch);
  void TakePacks(Index step, RankBatch& batch);
  void WeighParts(RankBatch& batch);

  const Batches& batches_;
  Shard shard_;
  MicroBatches parts_;
  PartCutter cutter_;
  Packer packer_;
  std::vector<double> lengths_;
  std::vector<Index> pack_ends_;
  std::vector<Index> indices_;
  std::vector<float> weights_;
  std::vector<Index> first_rank_;
  std::vector<Index> part_indices_;
  std::vector<float> part_weights_;
};

}  // namespace varibatch
