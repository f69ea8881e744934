#pragma once

#include <cstdint>
#include <span>

#include "core/base/random.h"

namespace varibatch {

// Walker's alias method: constant-time draws from a fixed distribution. A slot is picked
// uniformly and yields itself with probability `keep`, otherwise its alias.
template <typename Real, typename Integer>
struct AliasSlot {
  Real keep;
  Integer alias;

  Index Resolve(Index slot, double unit) const { return unit < keep ? slot : alias; }
};
using WideAliasSlot = AliasSlot<double, Index>;
using CompactAliasSlot = AliasSlot<float, uint32_t>;

// Fills one slot for each of `weights`, which are non-negative with a positive sum.
template <typename Slot>
void BuildAliasTable(std::span<const double> weights, Slot* slots);

}  // namespace varibatch
