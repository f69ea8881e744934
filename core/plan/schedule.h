#pragma once

#include <algorithm>

#include "core/base/types.h"
#include "core/steps/batches.h"

namespace varibatch {

// Steps run from 0 to below this.
constexpr Index kStepLimit = Index{1} << 62;

// How a plan takes signals back, if it does.
enum class Steering : uint8_t { kNone, kEmbeddings, kGradients, kFocus };

// Cuts a plan's steps into epochs, which have room for each drawable row once, and into rounds, for
// which one snapshot of signals serves.
class Schedule {
 public:
  Schedule() = default;
  Schedule(Index drawable_rows, Index batch_size, Steering steering = Steering::kNone)
      : drawable_rows_(drawable_rows),
        batch_size_(batch_size),
        steps_per_epoch_(CeilDiv(drawable_rows, batch_size)),
        steps_per_round_(CeilDiv(steps_per_epoch_, steering == Steering::kFocus ? 4 : 1)),
        steering_(steering) {}

  Index drawable_rows() const { return drawable_rows_; }
  Index batch_size() const { return batch_size_; }
  Index steps_per_epoch() const { return steps_per_epoch_; }
  Index steps_per_round() const { return steps_per_round_; }

  // The rounds that begin within the first epoch count as this one: most rows have no signal yet.
  Index first_round() const { return (steps_per_epoch_ - 1) / steps_per_round_; }
  // A round is sealed so many steps before its end, so that the next is prepared while they train.
  Index late_steps() const {
    // A round of focus ends within an epoch, so loaders ask for the next one's steps early.
    if (steering_ == Steering::kFocus) {
      return std::min(steps_per_round_, std::max<Index>(16, steps_per_round_ / 16));
    }
    // A short epoch is prepared in no time, and could ill spare its last steps' signals.
    const bool is_long = steering_ == Steering::kGradients && steps_per_round_ >= 128;
    return is_long ? steps_per_round_ / 16 : 0;
  }

  Index EpochOf(Index step) const { return step / steps_per_epoch_; }
  Index PlaceInEpoch(Index step) const { return step % steps_per_epoch_; }
  StepRange StepsOf(Index epoch) const {
    return {epoch * steps_per_epoch_, (epoch + 1) * steps_per_epoch_};
  }

  // Calls visit(epoch, those of `steps` that lie in it), for each epoch that has some.
  template <typename Visit>
  void ForEachEpoch(StepRange steps, const Visit& visit) const {
    while (steps.size() > 0) {
      const Index epoch = EpochOf(steps.first);
      const Index last = std::min(steps.last, StepsOf(epoch).last);
      visit(epoch, StepRange{steps.first, last});
      steps.first = last;
    }
  }

 private:
  Index drawable_rows_ = 0;
  Index batch_size_ = 0;
  Index steps_per_epoch_ = 0;
  Index steps_per_round_ = 0;
  Steering steering_ = Steering::kNone;
};

}  // namespace varibatch
