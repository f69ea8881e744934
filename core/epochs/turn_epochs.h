#pragma once

#include "core/epochs/deal/deal.h"
#include "core/epochs/deal/seating.h"

namespace varibatch {

// For a setup that takes turns. Every step has each subgroup's share, or with single_source is of
// one source. A piece's table takes a pass over the rows, whichever piece it is, and its steps
// share it. With a seating, filled rows keep their places.
DealPointer DealInTurn(const SamplerSetup& setup, Stratify stratify,
                       std::shared_ptr<const Seating> seating, Computation& computation);

}  // namespace varibatch
