#pragma once

#include "core/plan/method.h"

namespace varibatch {

// The k-DPP: P(S) is proportional to det K_S, times the target probabilities of the rows of S.
Method KdppMethod();

}  // namespace varibatch
