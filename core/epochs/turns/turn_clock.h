#pragma once

#include <vector>

#include "core/epochs/deal/row_counts.h"
#include "core/epochs/turns/turn_order.h"

namespace varibatch {

// The steps that one table holds: those of one epoch that have the same shares.
struct Piece {
  // Rises with the steps.
  Index number;
  Index phase;
  Index epoch;
  StepRange steps;
};

// How many rows each subgroup has in a piece, and has had before it, for any piece at one cost.
// The count begins at the plan's first step. It refers to the layout.
class TurnClock {
 public:
  TurnClock(const RowLayout& layout, const SamplerSetup& setup);

  Piece PieceOf(Index step) const;
  Index first_step() const { return first_step_; }
  // The phase of that step, and each later one.
  std::vector<Index> Phases() const;

  // The slots up to a place on the phase's line.
  Index SlotsUpTo(const Piece& piece, Index place) const;
  Index SlotsOf(const Piece& piece, Index subgroup) const;
  TurnOrder::Turn TurnsBefore(const Piece& piece, Index subgroup) const;

 private:
  struct Stage {
    Index first_step;
    Index phase;
  };

  Index StageOf(Index step) const;
  TurnOrder::Turn TurnsIn(Index phase, StepRange steps, Index subgroup) const;

  const RowLayout& layout_;
  Schedule schedule_;
  SlotLine line_;
  Index first_step_;
  std::vector<Stage> stages_;
  // By stage and subgroup.
  Buffer<TurnOrder::Turn> earlier_turns_;
};

}  // namespace varibatch
