#pragma once

#include <span>

#include "core/epochs/layout/row_layout.h"

namespace varibatch {

// Cuts the layout's subgroups into buckets, orders each bucket's rows, and bounds each stratum's
// lengths. To stratify by length, a subgroup's `rows` come shortest first. `lengths` has, by row,
// the extent on the line of those that are in no cycle.
void ArrangeBuckets(const SamplerSetup& setup, Stratify stratify, std::span<const Index> lengths,
                    std::span<Index> rows, RowLayout& layout, Computation& computation);

}  // namespace varibatch
