#include "core/data/grouping.h"

#include <algorithm>
#include <numeric>

#include "core/base/buffer.h"

namespace varibatch {

void SortByCode(std::span<Index> rows, std::span<const int32_t> codes, Index code_count) {
  if (std::ssize(rows) < code_count / 16) {
    std::ranges::stable_sort(rows, {}, [&](Index row) { return codes[row]; });
    return;
  }
  Buffer<Index> next(code_count + 1);
  for (const Index row : rows) ++next[codes[row] + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (const Index row : Buffer<Index>::CopyOf(rows)) rows[next[codes[row]]++] = row;
}

}  // namespace varibatch
