#pragma once

#include <span>

#include "core/kernel/kernel.h"
#include "core/kernel/sketch.h"

namespace varibatch {

// Reorders `rows` so that cutting them into `strata` parts of equal mass gives compact cells: by
// class first if the kernel uses labels, then by splits along the leading principal direction.
// `masses` is by row, or empty for equal ones, and then it takes no memory but the sketch's.
void OrderByTree(const Kernel& kernel, Sketch::Form form, std::span<const Index> masses,
                 Index strata, std::span<Index> rows, Computation& computation);

// The same for rows of equal mass, by their sketch alone.
void OrderByTree(const Sketch& sketch, Index strata, std::span<Index> rows,
                 Computation& computation);

// Consecutive rows that are ordered among themselves. Strata end wherever the mass so far, counted
// from `mass_before`, is a multiple of total / strata.
struct TreeGroup {
  std::span<Index> rows;
  // By row, or empty if each has a mass of 1.
  std::span<const Index> masses;
  Index total;
  Index strata;
  Index mass_before = 0;
};

// The same two for several groups.
void OrderGroupsByTree(const Sketch& sketch, std::span<const TreeGroup> groups,
                       Computation& computation);
void OrderGroupsByTree(const Kernel& kernel, Sketch::Form form, std::span<const TreeGroup> groups,
                       Computation& computation);

}  // namespace varibatch
