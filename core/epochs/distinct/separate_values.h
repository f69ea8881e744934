#pragma once

#include "core/epochs/deal/epoch_table.h"

namespace varibatch {

// The third stage of an epoch.
//
// Trades rows between the table's batches until none repeats a distinct value. Rows keep
// their counts, and batches their strata or else their buckets. With one attribute that succeeds
// whenever no value has more slots than there are steps. Rows that take turns
// keep their layers if they can, and else move as few steps as they can. A repeat that is left is
// replaced by another row, and marked as filled. Where none fits, the step gets the `spare` batch,
// or without one the table is refused.
void SeparateValues(const RowLayout& layout, const DistinctAttributes& distinct,
                    std::span<const uint32_t> spare, Random random, const DrawContext& context,
                    EpochTable& table);

// How many arrays that takes, each as large as the table.
Index SeparatingArrays(const SamplerSetup& setup);

}  // namespace varibatch
