#include "core/steps/shard.h"

#include <limits>

#include "core/base/error.h"

namespace varibatch {
namespace {

template <typename T>
std::span<const T> Stride(std::span<const T> global, Shard shard, std::vector<T>& copy) {
  if (shard.world_size == 1) return global;
  copy.resize(global.size() / shard.world_size);
  for (size_t i = 0; i < copy.size(); ++i) copy[i] = global[shard.rank + i * shard.world_size];
  return copy;
}

}  // namespace

void Shard::Validate() const {
  RequireRange("world_size", world_size, 1, std::numeric_limits<int32_t>::max());
  RequireRange("rank", rank, 0, world_size - 1);
}

Index Shard::RowsOf(Index batch_size) const {
  if (batch_size % world_size != 0) {
    const Index below = batch_size - batch_size % world_size;
    Fail(Reason::kInvalidRequest, "batch_size ", batch_size, " is not divisible by world_size ",
         world_size, "; use ", below > 0 ? absl::StrCat(below, " or ") : "", below + world_size);
  }
  return batch_size / world_size;
}

RankBatch RankSlicer::At(Index step) {
  const Index place = step - batches_.steps.first;
  RankBatch batch;
  batch.indices = Stride(batches_.Rows(step), shard_, indices_);
  if (!batches_.weights.empty()) batch.weights = Stride(batches_.Weights(step), shard_, weights_);
  batch.filled = batches_.filled[place];
  if (!batches_.mmd.empty()) batch.mmd = batches_.mmd[place];
  batch.part_ends =
      cutter_.Cut(parts_.aligned ? Stride(batches_.Rows(step), {0, shard_.world_size}, first_rank_)
                                 : batch.indices);
  CutIntoParts(batch);
  return batch;
}

void RankSlicer::CutIntoParts(RankBatch& batch) {
  if (batch.part_ends.empty()) return;
  const Index parts = std::ssize(batch.part_ends);
  part_indices_.resize(batch.indices.size());
  part_weights_.resize(batch.indices.size());
  for (Index part = 0, start = 0; part < parts; start = batch.part_ends[part++]) {
    const Index size = batch.part_ends[part] - start;
    const double scale =
        static_cast<double>(size * parts) / static_cast<double>(batch.indices.size());
    for (Index i = 0; i < size; ++i) {
      const Index place = parts_.interleaved ? part + i * parts : start + i;
      part_indices_[start + i] = batch.indices[place];
      part_weights_[start + i] =
          static_cast<float>(batch.weights.empty() ? scale : scale * batch.weights[place]);
    }
  }
  batch.part_indices = part_indices_;
  batch.part_weights = part_weights_;
}

}  // namespace varibatch
