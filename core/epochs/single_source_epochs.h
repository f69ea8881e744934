#pragma once

#include "core/epochs/counted_epochs.h"

namespace varibatch {

// Deals epochs whose batches each come from one source. A source has its share of an epoch's steps,
// rounded up or down, and is used up before any of its rows comes again. The setup has sources and
// distinct values. Filled rows keep their places.
DealPointer DealSingleSources(const SamplerSetup& setup, std::shared_ptr<const Seating> seating,
                              Computation& computation);

}  // namespace varibatch
