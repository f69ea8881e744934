#pragma once

#include "core/epochs/deal/epoch_table.h"

namespace varibatch {

// The third stage of an epoch.
//
// Trades rows between the table's batches until none repeats a distinct value. Rows keep
// their counts, and batches their strata or else their buckets. With one attribute that succeeds
// whenever no value has more slots than there are steps. A repeat that is left is replaced by
// another row of its quota, marked as filled; if no row fits, this refuses.
void SeparateValues(const RowLayout& layout, const DistinctAttributes& distinct, Random random,
                    const DrawContext& context, EpochTable& table);

}  // namespace varibatch
