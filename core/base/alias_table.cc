#include "core/base/alias_table.h"

#include <algorithm>
#include <numeric>

#include "core/base/buffer.h"

namespace varibatch {

template <typename Slot>
void BuildAliasTable(std::span<const double> weights, Slot* slots) {
  const Index count = std::ssize(weights);
  const auto set = [slots](Index slot, double keep, Index alias) {
    slots[slot] = {static_cast<decltype(Slot::keep)>(keep),
                   static_cast<decltype(Slot::alias)>(alias)};
  };
  const double mean = std::accumulate(weights.begin(), weights.end(), 0.0) / count;
  Buffer<double> height(count);
  // Two stacks in one array: short columns from the front, tall ones from the back.
  Buffer<Index> pending(count);
  Index short_end = 0;
  Index tall_begin = count;
  for (Index i = 0; i < count; ++i) {
    height[i] = weights[i] / mean;
    pending[height[i] < 1 ? short_end++ : --tall_begin] = i;
  }
  while (short_end > 0 && tall_begin < count) {
    const Index receiver = pending[--short_end];
    const Index donor = pending[tall_begin];
    set(receiver, height[receiver], donor);
    height[donor] -= 1 - height[receiver];
    if (height[donor] < 1) pending[short_end++] = pending[tall_begin++];
  }
  // What is left has height 1 but for rounding; a weight of 0 must still never be drawn.
  const Index heaviest = std::ranges::max_element(weights) - weights.begin();
  for (const Index i : pending.Slice(0, short_end)) set(i, weights[i] > 0 ? 1 : 0, heaviest);
  for (const Index i : pending.Slice(tall_begin, count)) set(i, 1, i);
}

template void BuildAliasTable(std::span<const double>, WideAliasSlot*);
template void BuildAliasTable(std::span<const double>, CompactAliasSlot*);

}  // namespace varibatch
