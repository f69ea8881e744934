#pragma once

#include "core/data/attribute.h"
#include "core/steps/batches.h"

namespace varibatch {

// Sorts each batch's rows, longest first. Rows of one length keep their order. Ranks take every
// W-th row, so they get nearly equal work. The batches have no weights yet.
void SortByLength(const Attribute& length, Batches& batches);

}  // namespace varibatch
