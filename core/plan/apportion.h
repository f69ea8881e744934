#pragma once

#include <algorithm>
#include <span>

#include "core/base/buffer.h"

namespace varibatch {

// Probabilities of being in a batch are whole numbers of these parts of 1, so that sums are exact.
constexpr Index kUnit = Index{1} << 38;

// Shares out `total` in proportion to weight(item), calling give(item, amount). Each item gets at
// least 1 and at most cap(item), which `total` allows. Items that reach their cap must come first.
template <typename Weight, typename Cap, typename Give>
void Apportion(std::span<const Index> items, Index total, const Weight& weight, const Cap& cap,
               const Give& give) {
  const Index count = std::ssize(items);
  // Summed from the smallest, so that a few dominant items cannot swamp the rest.
  Buffer<double> remaining(count + 1);
  __int128_t later_caps = 0;
  for (Index i = count - 1; i >= 0; --i) {
    remaining[i] = remaining[i + 1] + weight(items[i]);
    later_caps += cap(items[i]);
  }
  // Each item takes its share of what is left, which absorbs both the cap and the rounding.
  Index left = total;
  for (Index i = 0; i < count; ++i) {
    const __int128_t most = cap(items[i]);
    later_caps -= most;
    const auto share =
        static_cast<Index>(weight(items[i]) / remaining[i] * static_cast<double>(left));
    const __int128_t wanted = std::max<__int128_t>({share, 1, left - later_caps});
    const auto amount =
        static_cast<Index>(std::min<__int128_t>({wanted, most, left - (count - 1 - i)}));
    give(items[i], amount);
    left -= amount;
  }
}

}  // namespace varibatch
