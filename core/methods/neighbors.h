#pragma once

#include "core/plan/method.h"

namespace varibatch {

// With in-batch negatives the batch is the loss, and only rows that are alike teach it much. So an
// epoch is dealt as any other, and its rows are then seated in small groups of near neighbours.
Method NeighborsMethod();

}  // namespace varibatch
