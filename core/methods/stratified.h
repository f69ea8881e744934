#pragma once

#include "core/plan/method.h"

namespace varibatch {

// One row from each of k cells of a balanced tree, which have equal shares of the target.
// Without features, the cells follow the labels and the lengths.
Method StratifiedMethod();

}  // namespace varibatch
