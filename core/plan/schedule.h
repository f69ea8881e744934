#pragma once

#include <algorithm>

#include "core/base/types.h"
#include "core/plan/option.h"
#include "core/steps/batches.h"

namespace varibatch {

// Declared here because it changes the schedule.
constexpr Option<bool> kFocus{.name = "focus", .usual = false};

// Cuts a plan's steps into epochs, which have room for each drawable row once, and into rounds, for
// which one snapshot of signals serves.
class Schedule {
 public:
  Schedule() = default;
  Schedule(Index drawable_rows, Index batch_size, bool focused = false)
      : drawable_rows_(drawable_rows),
        batch_size_(batch_size),
        steps_per_epoch_(CeilDiv(drawable_rows, batch_size)),
        steps_per_round_(CeilDiv(steps_per_epoch_, focused ? 4 : 1)) {}

  Index drawable_rows() const { return drawable_rows_; }
  Index batch_size() const { return batch_size_; }
  Index steps_per_epoch() const { return steps_per_epoch_; }
  Index steps_per_round() const { return steps_per_round_; }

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
};

}  // namespace varibatch
