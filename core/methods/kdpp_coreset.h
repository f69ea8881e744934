#pragma once

#include "core/plan/method.h"

namespace varibatch {

// The two-stage k-DPP of Li, Jegelka and Sra (AISTATS 2016): a k-DPP over one core row for each
// cell, rescaled by the cells' shares of the target, then one row from each chosen cell.
Method KdppCoresetMethod();

}  // namespace varibatch
