#pragma once

#include <span>

#include "core/kernel/kernel.h"

namespace varibatch {

// Reorders `rows` so that cutting them into `strata` parts of equal mass gives compact cells: by
// class first if the kernel uses labels, then by splits along the leading principal direction.
// `masses` is by row, or empty for equal ones.
void OrderByTree(const Kernel& kernel, std::span<const Index> masses, Index strata,
                 std::span<Index> rows, Job& job);

}  // namespace varibatch
