#pragma once

#include "core/epochs/turns/turn_table.h"

namespace varibatch {

// As Sampler::LengthBounds, over all the maker's tables. Its buckets follow lengths.
Buffer<double> BoundLengths(const TurnTableMaker& maker, Computation& computation);

}  // namespace varibatch
