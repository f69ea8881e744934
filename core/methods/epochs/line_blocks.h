#pragma once

#include <span>

#include "core/methods/epochs/line.h"

namespace varibatch {

// Cuts the line's cells into blocks, orders each block's rows, and bounds each lane's lengths. To
// stratify by length, a cell's `rows` come shortest first. `lengths` has, by row, the extent on the
// line of those that are in no cycle.
void ArrangeBlocks(const SamplerSetup& setup, std::span<const Index> lengths, std::span<Index> rows,
                   Line& line, Job& job);

// Without strata, each band is one block.
void MakeBlocksOfBands(Line& line);

}  // namespace varibatch
