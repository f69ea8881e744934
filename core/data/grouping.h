#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/types.h"

namespace varibatch {

// Sorts rows by their codes, which are below `code_count`. Rows of one code keep their order.
void SortByCode(std::span<Index> rows, std::span<const int32_t> codes, Index code_count);

// Cuts `rows` wherever key(row) changes.
template <typename Key>
std::vector<std::span<Index>> RunsOf(std::span<Index> rows, const Key& key) {
  std::vector<std::span<Index>> runs;
  for (size_t first = 0, last = 0; first < rows.size(); first = last) {
    const auto shared = key(rows[first]);
    while (last < rows.size() && key(rows[last]) == shared) ++last;
    runs.push_back(rows.subspan(first, last - first));
  }
  return runs;
}

}  // namespace varibatch
