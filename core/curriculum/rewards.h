#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/types.h"

namespace varibatch {

// All that is kept of one prompt's rollouts in one step.
struct RewardGroup {
  // Leaves out the rewards that are not finite.
  static RewardGroup Of(Index row, std::span<const double> rewards);

  bool operator==(const RewardGroup&) const = default;

  Index row = 0;
  int32_t rollouts = 0;
  int32_t left_out = 0;
  double mean = 0;
  // The standard deviation. Exactly 0 if the rewards are equal.
  double spread = 0;
};

// Follows the level and the size of values that drift, so that rewards may have any scale and
// offset, and one wild value does little harm.
class RunningScale {
 public:
  // Earlier values count for `kept` of what they did.
  void Add(std::span<const double> values, double kept);

  // About 0 for a usual value and 1 for one that stands out, and never far beyond that.
  double Score(double value) const;
  double ValueOf(double score) const { return centre_ + unit_ * score; }
  // 0 while all values have been equal.
  double unit() const { return unit_; }

 private:
  double centre_ = 0;
  double unit_ = 0;
  double count_ = 0;
  // The sum of the scores' sizes.
  double mass_ = 0;
};

// A group's spread and mean as scores of their RunningScales, or a prediction of those.
struct Scores {
  double spread = 0;
  double mean = 0;
};

}  // namespace varibatch
