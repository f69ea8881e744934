#include "core/epochs/turns/turn_order.h"

#include <numeric>

#include "absl/container/flat_hash_set.h"

namespace varibatch {
namespace {

// `positions` come shortest first. Both the columns of a round and a column's rows follow the
// golden ratio.
void Interleave(std::span<const int32_t> positions, Index most_in_step, Random& random,
                int32_t* turns) {
  const Index size = std::ssize(positions);
  if (size == 0) return;
  const Index rounds = std::max<Index>(1, size / most_in_step);
  const Index columns = size / rounds;
  const Index left_over = size % rounds;
  const Index down = GoldenStride(rounds);
  const Index across = GoldenStride(columns);
  Buffer<Index> depths(columns);
  for (Index& depth : depths) depth = random.Below(rounds);
  Index next = random.Below(size);
  const auto add = [&](Index place) {
    turns[next] = positions[place];
    if (++next == size) next = 0;
  };
  for (Index round = 0, column = random.Below(columns); round < rounds; ++round) {
    for (Index& depth : depths) {
      add(left_over + column * rounds + depth);
      depth += down;
      if (depth >= rounds) depth -= rounds;
      column += across;
      if (column >= columns) column -= columns;
    }
    if (round < left_over) add(round);
  }
}

}  // namespace

TurnOrder::TurnOrder(const RowLayout& layout, const Past* past, Random random,
                     Computation& computation)
    : cycles_(layout.subgroups.size()),
      opening_(past != nullptr ? layout.order.size() : 0),
      passes_(layout.order.size()) {
  Buffer<int32_t> room;
  for (Index number = 0; number < layout.subgroups.size(); ++number) {
    computation.ThrowIfCancelled();
    const RowLayout::Subgroup& subgroup = layout.subgroups[number];
    if (subgroup.stride == 0) continue;
    Cycle& cycle = cycles_[number] = {subgroup.first, subgroup.size(), subgroup.first, 0, 0};
    std::span positions(room.Reserve(cycle.size), cycle.size);
    std::iota(positions.begin(), positions.end(), static_cast<int32_t>(cycle.first));
    layout.ShuffleBuckets(positions, random);
    const std::span<int32_t> pass = passes_.Slice(subgroup.first, subgroup.last);
    Interleave(positions, subgroup.most_in_step, random, pass.data());
    if (past == nullptr) continue;
    for (const Standing standing : {Standing::kUnseen, Standing::kDue}) {
      const auto others = std::ranges::stable_partition(positions, [&](int32_t position) {
        return past->Of(layout.order[position]) == standing;
      });
      const std::span<const int32_t> own(positions.begin(), others.begin());
      Interleave(own, subgroup.most_in_step, random, opening_.data() + cycle.opening + cycle.due);
      cycle.due += std::ssize(own);
      if (standing == Standing::kUnseen) cycle.unseen = cycle.due;
      positions = {others.begin(), others.end()};
    }
    // The rows that end the opening must not also begin the first pass, in the same step.
    const Index end = cycle.opening + cycle.due;
    const auto last = opening_.Slice(end - std::min(cycle.due, subgroup.most_in_step), end);
    const absl::flat_hash_set<int32_t> is_last(last.begin(), last.end());
    const auto moved =
        std::ranges::remove_if(pass, [&](int32_t at) { return is_last.contains(at); });
    std::ranges::copy(last, moved.begin());
  }
}

Index TurnOrder::LeftInPass(Index subgroup, Turn turn) const {
  const Cycle& cycle = cycles_[subgroup];
  const Index early = EarliestLike(subgroup, turn);
  if (early < cycle.due) return (early < cycle.unseen ? cycle.unseen : cycle.due) - early;
  return cycle.size - (early - cycle.due) % cycle.size;
}

Index TurnOrder::EarliestLike(Index subgroup, Turn turn) const {
  const Cycle& cycle = cycles_[subgroup];
  const Index second_pass = cycle.due + cycle.size;
  if (turn < static_cast<Turn>(second_pass)) return static_cast<Index>(turn);
  return second_pass + static_cast<Index>((turn - cycle.due) % cycle.size);
}

}  // namespace varibatch
