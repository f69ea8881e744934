#pragma once

#include <cstdint>
#include <span>

#include "core/epochs/layout/row_layout.h"

namespace varibatch {

// The order in which each cycle's rows have their turns: first, once, those that the run's past
// left due, and then all of them, pass after pass.
//
// A cycle's rows are cut into as many columns as it has rows in a step, and the turns go round the
// columns. So any stretch of turns is representative, and no step's worth has a row twice.
class TurnOrder {
 public:
  // Counts a cycle's turns over a whole run.
  using Turn = __uint128_t;

  TurnOrder(const RowLayout& layout, const Past* past, Random random, Computation& computation);

  // Calls visit(position) for `count` turns of the subgroup, from the `first` on.
  template <typename Visit>
  void ForEach(Index subgroup, Turn first, Index count, const Visit& visit) const {
    const Cycle& cycle = cycles_[subgroup];
    for (; count > 0 && first < static_cast<Turn>(cycle.due); --count) {
      visit(opening_[cycle.opening + static_cast<Index>(first++)]);
    }
    for (auto i = static_cast<Index>((first - cycle.due) % cycle.size); count > 0; --count) {
      visit(passes_[cycle.first + i]);
      if (++i == cycle.size) i = 0;
    }
  }

  // How many turns from this one on may come in any order: up to the end of their pass.
  Index LeftInPass(Index subgroup, Turn turn) const;
  // An early turn at which the cycle stands as it does at this one.
  Index EarliestLike(Index subgroup, Turn turn) const;
  // The turns from 0 to this hold every stretch that is no longer than a pass.
  Index Period(Index subgroup) const { return cycles_[subgroup].due + 2 * cycles_[subgroup].size; }

 private:
  struct Cycle {
    Index first;
    Index size;
    Index opening;
    // Of the rows that are due, those that the run has never had come first.
    Index unseen;
    Index due;
  };

  Buffer<Cycle> cycles_;
  // Positions, cycle after cycle.
  Buffer<int32_t> opening_;
  Buffer<int32_t> passes_;
};

}  // namespace varibatch
