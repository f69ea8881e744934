#pragma once

#include "core/plan/method.h"

namespace varibatch {

// Greedy facility location: each row x raises most the target's mean of max k(y, s) over the
// chosen rows s. It is exact on a sample that grows with the chosen rows, and there a
// candidate's gain counts only the rows of its own cell. Gains are updated lazily (Minoux, 1978).
// The next row depends on those chosen so far, and never on how many are asked for.
Method CoverageMethod();

}  // namespace varibatch
