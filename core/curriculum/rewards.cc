#include "core/curriculum/rewards.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace varibatch {
namespace {

constexpr double kLargestScore = 4;

double MedianOf(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

RewardGroup RewardGroup::Of(Index row, std::span<const double> rewards) {
  std::vector<double> finite;
  for (const double reward : rewards) {
    if (std::isfinite(reward)) finite.push_back(reward);
  }
  const auto count = static_cast<int32_t>(finite.size());
  RewardGroup group{row, count, static_cast<int32_t>(rewards.size()) - count};
  if (count == 0) return group;
  // In order, so that the same rewards give the same bits, and halved, so that nothing overflows.
  std::ranges::sort(finite);
  const double lowest = group.mean = finite.front();
  const double half_range = finite.back() / 2 - lowest / 2;
  if (half_range == 0) return group;
  double mean = 0;
  for (double& reward : finite) mean += (reward = (reward / 2 - lowest / 2) / half_range) / count;
  double variance = 0;
  for (const double reward : finite) variance += (reward - mean) * (reward - mean) / count;
  group.mean = 2 * (lowest / 2 + half_range * mean);
  group.spread = half_range * std::min(1.0, 2 * std::sqrt(variance));
  return group;
}

double RunningScale::Score(double value) const {
  return unit_ == 0 ? 0 : std::clamp((value - centre_) / unit_, -kLargestScore, kLargestScore);
}

// The unit is the mean distance from the centre, each weighted by itself. Unlike a standard
// deviation, it stays the size of a success when successes are rare.
void RunningScale::Add(std::span<const double> values, double kept) {
  if (values.empty()) return;
  if (count_ == 0) centre_ = MedianOf({values.begin(), values.end()});
  if (unit_ == 0) {
    std::vector<double> distances;
    for (const double value : values) {
      if (value != centre_) distances.push_back(std::abs(value / 2 - centre_ / 2));
    }
    unit_ = MedianOf(distances);
  }
  count_ = kept * count_ + static_cast<double>(values.size());
  double sum = 0;
  double sizes = kept * mass_;
  double squares = sizes;
  for (const double value : values) {
    const double score = Score(value);
    sum += score;
    sizes += std::abs(score);
    squares += score * score;
  }
  centre_ = ValueOf(sum / count_);
  if (squares == 0) return;
  unit_ = std::min(unit_ * (squares / sizes), std::numeric_limits<double>::max() / 8);
  mass_ = sizes * sizes / squares;
}

}  // namespace varibatch
