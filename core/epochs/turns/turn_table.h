#pragma once

#include "core/epochs/deal/seating.h"
#include "core/epochs/turns/turn_clock.h"

namespace varibatch {

// Deals a piece's steps in their own order, so that no row comes again early.
//
// A cycle's turns are cut into layers where its passes end, and the step in which one ends is a
// layer by itself. A layer's rows may come at any of its steps. They are cut into strata, and each
// step gets one row of each. Within a stratum the steps follow the golden ratio, so any run of
// steps is representative, and a row that has several slots gets them far apart.
struct TurnTableMaker {
  EpochTable Make(const Piece& piece, Random random, const DrawContext& context) const;

  const SamplerSetup& setup;
  const RowLayout& layout;
  const TurnOrder& order;
  const TurnClock& clock;
  // May be null.
  const Seating* seating;
};

}  // namespace varibatch
