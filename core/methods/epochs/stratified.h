#pragma once

#include "core/plan/method.h"

namespace varibatch {

// One row from each of k cells of a balanced tree, which have equal shares of the target. With an
// even target, each epoch holds every row.
Method StratifiedMethod();

}  // namespace varibatch
