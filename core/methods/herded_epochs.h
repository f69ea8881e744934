#pragma once

#include "core/plan/method.h"

namespace varibatch {

// Stratified batches that then exchange rows, a pool at a time, until each has a low MMD to the
// pool. The pool keeps its rows, so the marginals stay those of the strata.
Method HerdedEpochsMethod();

}  // namespace varibatch
