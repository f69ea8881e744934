#include "core/epochs/distinct/batch_pair.h"

#include <algorithm>
#include <cstdlib>

namespace varibatch {

void BatchPair::Reset(Index first_step, Index second_step, PairKinds::Rule rule) {
  steps_ = {first_step, second_step};
  kinds_.Reset(first_step, second_step, rule);
  for (const Index place : trail_) moved_[place] = 0;
  trail_.clear();
  gains_.clear();
}

void BatchPair::Flip(Index place) {
  moved_[place] ^= 1;
  const PairKinds::Kind kind = kinds_.Of(place);
  auto gain = std::ranges::find(gains_, kind, &decltype(gains_)::value_type::first);
  if (gain == gains_.end()) gain = gains_.insert(gain, {kind, 0});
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
bool BatchPair::Displace(Index place, const TableValues& values, int32_t code) {
  const Index size = places() / 2;
  Index holder = -1;
  bool repeated = false;
  bool left_one = false;
  for (Index side = 0; side < 2; ++side) {
    values.ForEachHolder(steps_[side], code, [&](Index other) {
      other += side * size;
      if (other == place) return;
      left_one |= IsInSecond(other) != IsInSecond(place);
      repeated = true;
      if (moved_[other] == 0) holder = std::max(holder, other);
    });
  }
  if (left_one) return true;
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
    const Index moved = trail_[next];
    const Index size = places() / 2;
    for (const TableValues& values : values_) {
      for (Index cell = moved % size; cell < values.cells(); cell += size) {
        if (!Displace(moved, values, values.Of(steps_[moved / size])[cell])) return false;
      }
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
  const auto [first, last] = kinds_.PlacesOf(kind);
  const Index start = random.Below(last - first);
  for (Index i = 0; i < last - first; ++i) {
    const Index place = (gain > 0 ? size : 0) + first + (start + i) % (last - first);
    if (moved_[place] != 0 || kinds_.Of(place) != kind) continue;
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
                    [&](Index at) { return std::tuple(StartsInSecond(at), kinds_.Of(at), at); });
  std::vector<std::pair<Index, Index>> trades(trail_.size() / 2);
  for (size_t i = 0; i < trades.size(); ++i) trades[i] = {trail_[i], trail_[trades.size() + i]};
  return trades;
}

}  // namespace varibatch
