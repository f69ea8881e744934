#pragma once

#include <algorithm>

#include "core/plan/schedule.h"

namespace varibatch {

// Cuts each epoch into pools, whose batches exchange rows, and joins pools into stretches, which
// are halved. Pools differ in size by at most one batch, and stretches by one pool.
class PoolSchedule {
 public:
  PoolSchedule(const Schedule& schedule, Index most_batches)
      : length_(schedule.steps_per_epoch()), pools_(CeilDiv(length_, most_batches)) {
    // A seek halves a whole stretch, which at these sizes costs about as much as a pool's swaps.
    constexpr Index kMostRows = Index{1} << 18;
    constexpr Index kLeastPools = 16;
    stretches_ =
        CeilDiv(pools_, std::max(kLeastPools, kMostRows / (most_batches * schedule.batch_size())));
  }

  bool has_stretches() const { return pools_ > 1; }
  Index usual_pool() const { return length_ / pools_; }
  Index longest_stretch() const { return CeilDiv(length_, pools_) * CeilDiv(pools_, stretches_); }

  StepRange PoolOf(Index step) const { return StepsOf(step, {NumberOf(step), NumberOf(step) + 1}); }
  // Counted over all epochs.
  Index StretchNumberOf(Index step) const {
    return step / length_ * stretches_ + PartOf(NumberOf(step), pools_, stretches_);
  }
  StepRange StretchOf(Index step) const {
    const Index stretch = PartOf(NumberOf(step), pools_, stretches_);
    return StepsOf(step, {stretch * pools_ / stretches_, (stretch + 1) * pools_ / stretches_});
  }

 private:
  // Where part p of `count` items begins at p * count / parts.
  static Index PartOf(Index item, Index count, Index parts) {
    return ((item + 1) * parts - 1) / count;
  }
  Index NumberOf(Index step) const { return PartOf(step % length_, length_, pools_); }
  // Of some pools in the epoch of `step`.
  StepRange StepsOf(Index step, std::pair<Index, Index> pools) const {
    const Index start = step - step % length_;
    return {start + pools.first * length_ / pools_, start + pools.second * length_ / pools_};
  }

  Index length_;
  Index pools_;
  Index stretches_;
};

}  // namespace varibatch
