#include "core/steps/lengths.h"

#include <algorithm>
#include <cstdint>
#include <vector>

namespace varibatch {

void SortByLength(const Attribute& length, Batches& batches) {
  // Codes ascend with their values. A key is a falling code, and then the row's place.
  std::vector<uint64_t> keys(batches.batch_size);
  std::vector<Index> unsorted;
  for (Index step = batches.steps.first; step < batches.steps.last; ++step) {
    const std::span<Index> rows = batches.Rows(step);
    unsorted.assign(rows.begin(), rows.end());
    for (size_t i = 0; i < keys.size(); ++i) {
      keys[i] = static_cast<uint64_t>(length.value_count() - length.codes[rows[i]]) << 32 | i;
    }
    std::ranges::sort(keys);
    for (size_t i = 0; i < keys.size(); ++i) rows[i] = unsorted[static_cast<uint32_t>(keys[i])];
  }
}

}  // namespace varibatch
