#pragma once

#include "core/methods/epochs/epoch_table.h"

namespace varibatch {

// Trades rows between the table's batches until none repeats a distinct value. Rows keep
// their counts, and batches their lanes or else their blocks. With one attribute that succeeds
// whenever no value has more slots than there are steps. A repeat that is left is replaced by
// another row of its band, marked as filled; if no row fits, this refuses.
void SeparateValues(const Line& line, const DistinctAttributes& distinct, Random random,
                    const DrawContext& context, EpochTable& table);

}  // namespace varibatch
