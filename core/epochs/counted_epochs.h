#pragma once

#include "core/epochs/deal/deal.h"
#include "core/epochs/deal/seating.h"

namespace varibatch {

// Deals whole epochs from tables, in turn if the setup takes turns. Otherwise how often each row
// comes is counted first, and those slots are dealt over the steps at random. A table takes a pass
// over the rows, whichever epoch it is, and its steps share it. With a seating, filled rows keep
// their places.
DealPointer DealByCounts(const SamplerSetup& setup, Stratify stratify,
                         std::shared_ptr<const Seating> seating, Computation& computation);

}  // namespace varibatch
