#include "core/steps/shard.h"

#include <algorithm>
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
  batch.filled = batches_.filled[place];
  if (!batches_.mmd.empty()) batch.mmd = batches_.mmd[place];
  parts_.packing ? TakePacks(step, batch) : TakeEveryNth(step, batch);
  WeighParts(batch);
  return batch;
}

void RankSlicer::TakeEveryNth(Index step, RankBatch& batch) {
  batch.indices = Stride(batches_.Rows(step), shard_, indices_);
  if (!batches_.weights.empty()) batch.weights = Stride(batches_.Weights(step), shard_, weights_);
  batch.part_ends =
      cutter_.Cut(parts_.aligned ? Stride(batches_.Rows(step), {0, shard_.world_size}, first_rank_)
                                 : batch.indices);
}

void RankSlicer::TakePacks(Index step, RankBatch& batch) {
  const std::span<const Index> rows = batches_.Rows(step);
  const Attribute& length = *parts_.length;
  lengths_.resize(rows.size());
  std::ranges::transform(rows, lengths_.begin(),
                         [&](Index row) { return length.Number(length.codes[row]); });
  const std::span<const Packer::Bin> bins = packer_.Pack(lengths_);
  indices_.clear();
  weights_.clear();
  pack_ends_.clear();
  const Index ranks = shard_.world_size;
  // The ranks take turns, to and fro, so that they are alike in each part and in their sums.
  for (Index part = 0; part * ranks < std::ssize(bins); ++part) {
    const Index turn = part % 2 == 0 ? shard_.rank : ranks - 1 - shard_.rank;
    for (const int32_t at : bins[part * ranks + turn].places) {
      indices_.push_back(rows[at]);
      weights_.push_back(batches_.weights.empty() ? 1 : batches_.Weights(step)[at]);
    }
    pack_ends_.push_back(std::ssize(indices_));
  }
  // So that the mean over the ranks of their weighted means is that of the whole step.
  const double scale =
      static_cast<double>(std::ssize(indices_) * ranks) / static_cast<double>(rows.size());
  for (float& weight : weights_) weight = static_cast<float>(weight * scale);
  batch.indices = indices_;
  batch.weights = weights_;
  if (parts_.count > 0) batch.part_ends = pack_ends_;
}

void RankSlicer::WeighParts(RankBatch& batch) {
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
