#include "core/epochs/deal/row_counts.h"

#include <utility>

namespace varibatch {
namespace {

using Wide = __uint128_t;

// The golden ratio's fraction of a unit, made odd.
constexpr Wide kShiftStep = static_cast<Index>(0.6180339887498949 * kUnit) | 1;

// The sum of (step * i + offset) / divisor over i below `count`, modulo 2^128.
Wide SumOfFloors(Wide count, Wide divisor, Wide step, Wide offset) {
  Wide sum = 0;
  while (count > 0) {
    sum += count * (count - 1) / 2 * (step / divisor) + count * (offset / divisor);
    step %= divisor;
    // What is left counts the lattice points under a line, which can be counted by columns instead.
    const Wide top = step * count + offset % divisor;
    count = top / divisor;
    offset = top % divisor;
    std::swap(step, divisor);
  }
  return sum;
}

void CountCycle(const RowLayout::Subgroup& subgroup, Index slots, Index first_turn,
                Buffer<int32_t>& counts) {
  const Index size = subgroup.size();
  const auto each = static_cast<int32_t>(slots / size);
  const Index extra = slots % size;
  Index wait = (size - first_turn) % size;
  for (Index position = subgroup.first; position < subgroup.last; ++position) {
    counts[position] = each + (wait < extra ? 1 : 0);
    wait += subgroup.stride;
    if (wait >= size) wait -= size;
  }
}

}  // namespace

Wide SlotLine::Stretch(Index place, Index steps) const {
  const Wide stretched = static_cast<Wide>(place) * steps;
  return grain_ == 1 ? stretched : stretched / grain_;
}

Index SlotLine::SlotsUpTo(Index place, Index steps, Index epoch) const {
  const Wide shift = (first_shift_ + kShiftStep * epoch) % kUnit;
  return grain_ * static_cast<Index>((Stretch(place, steps) + shift) / kUnit);
}

Wide SlotLine::SlotsInEpochs(Index place, Index steps, Index epochs) const {
  return grain_ * SumOfFloors(epochs, kUnit, kShiftStep, Stretch(place, steps) + first_shift_);
}

Buffer<int32_t> CountEpoch(const RowLayout& layout, const Schedule& schedule,
                           const Random& sequence, Index epoch) {
  Random random = sequence;
  const SlotLine line(random.Below(kUnit), 1);
  const Index steps = schedule.steps_per_epoch();
  const auto slot_at = [&](Index place) { return line.SlotsUpTo(place, steps, epoch); };
  const auto earlier_slots = [&](Index place) { return line.SlotsInEpochs(place, steps, epoch); };
  auto counts = Buffer<int32_t>::Reserved(layout.order.size());
  for (const RowLayout::Subgroup& subgroup : layout.subgroups) {
    if (subgroup.stride != 0) {
      const Wide turns = earlier_slots(subgroup.end) - earlier_slots(subgroup.start) +
                         random.Below(subgroup.size());
      CountCycle(subgroup, slot_at(subgroup.end) - slot_at(subgroup.start),
                 static_cast<Index>(turns % subgroup.size()), counts);
      continue;
    }
    for (Index position = subgroup.first; position < subgroup.last; ++position) {
      counts[position] = static_cast<int32_t>(slot_at(layout.ends[position]) -
                                              slot_at(layout.StartOf(subgroup, position)));
    }
  }
  return counts;
}

}  // namespace varibatch
