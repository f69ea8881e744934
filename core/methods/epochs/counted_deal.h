#pragma once

#include "core/methods/epochs/deal.h"
#include "core/methods/epochs/line.h"

namespace varibatch {

// Deals whole epochs for any target and scope: how often each row comes is counted first, and those
// slots are then dealt over the steps. An epoch's table takes a pass over the rows, whichever epoch
// it is, and its steps share it.
DealPointer DealByCounts(const SamplerSetup& setup, Stratify stratify);

}  // namespace varibatch
