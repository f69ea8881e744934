#include "core/epochs/distinct/batch_pair.h"

#include <algorithm>
#include <cstdlib>

namespace varibatch {

void BatchPair::Reset(Index batch_size, Index attributes) {
  kinds_.resize(2 * batch_size);
  values_.resize(2 * batch_size * attributes);
  moved_.assign(2 * batch_size, 0);
  trail_.clear();
  gains_.clear();
}

void BatchPair::Flip(Index place) {
  moved_[place] ^= 1;
  auto gain = std::ranges::find(gains_, kinds_[place], &std::pair<Index, Index>::first);
  if (gain == gains_.end()) gain = gains_.insert(gain, {kinds_[place], 0});
  gain->second += IsInSecond(place) ? 1 : -1;
  if (gain->second == 0) gains_.erase(gain);
}

void BatchPair::UndoTo(size_t count) {
  for (; trail_.size() > count; trail_.pop_back()) Flip(trail_.back());
}

Index BatchPair::Imbalance() const {
  Index sum = 0;
  for (const auto& [kind, gain] : gains_) sum += std::abs(gain);
  return sum;
}

// If the row's move has left none with its value behind and has repeated the value where it went,
// another holder goes back. False if all of those have moved already.
bool BatchPair::Displace(Index place, Index attribute) {
  const std::span<const int32_t> codes = values(attribute);
  Index holder = -1;
  bool repeated = false;
  for (Index other = 0; other < places(); ++other) {
    if (codes[other] != codes[place] || other == place) continue;
    if (IsInSecond(other) != IsInSecond(place)) return true;
    repeated = true;
    if (moved_[other] == 0) holder = other;
  }
  if (holder < 0) return !repeated;
  Flip(holder);
  trail_.push_back(holder);
  return true;
}

// Moves the row, and all that it displaces.
bool BatchPair::Move(Index place) {
  Flip(place);
  trail_.push_back(place);
  for (size_t next = trail_.size() - 1; next < trail_.size(); ++next) {
    for (Index attribute = 0; attribute < std::ssize(values_) / places(); ++attribute) {
      if (!Displace(trail_[next], attribute)) return false;
    }
  }
  return true;
}

// Moves a row of a kind that is out of balance the other way, unless that makes matters worse.
bool BatchPair::Compensate(Random& random) {
  const auto [kind, gain] = gains_.back();
  const Index before = Imbalance();
  const size_t count = trail_.size();
  const Index size = places() / 2;
  const Index start = random.Below(size);
  for (Index i = 0; i < size; ++i) {
    const Index place = (gain > 0 ? size : 0) + (start + i < size ? start + i : start + i - size);
    if (kinds_[place] != kind || moved_[place] != 0) continue;
    if (Move(place) && Imbalance() <= before) return true;
    UndoTo(count);
  }
  return false;
}

std::vector<std::pair<Index, Index>> BatchPair::TradesToMove(Index place, Random& random) {
  if (!Move(place)) return {};
  while (!gains_.empty()) {
    if (!Compensate(random)) return {};
  }
  std::ranges::sort(trail_, {},
                    [&](Index at) { return std::tuple(StartsInSecond(at), kinds_[at], at); });
  std::vector<std::pair<Index, Index>> trades(trail_.size() / 2);
  for (size_t i = 0; i < trades.size(); ++i) trades[i] = {trail_[i], trail_[trades.size() + i]};
  return trades;
}

}  // namespace varibatch
