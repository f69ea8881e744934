#include "core/methods/epochs/epoch_counts.h"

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

void CountCycle(const Line::Cell& cell, Index slots, Index first_turn, Buffer<int32_t>& counts) {
  const Index size = cell.size();
  const auto each = static_cast<int32_t>(slots / size);
  const Index extra = slots % size;
  Index wait = (size - first_turn) % size;
  for (Index position = cell.first; position < cell.last; ++position) {
    counts[position] = each + (wait < extra ? 1 : 0);
    wait += cell.stride;
    if (wait >= size) wait -= size;
  }
}

}  // namespace

Buffer<int32_t> CountEpoch(const Line& line, const Schedule& schedule, const Random& sequence,
                           Index epoch, Index grain) {
  Random random = sequence;
  const Wide first_shift = random.Below(kUnit);
  const Wide shift = (first_shift + kShiftStep * epoch) % kUnit;
  const auto stretch = [&](Index place) {
    return static_cast<Wide>(place) * schedule.steps_per_epoch() / grain;
  };
  const auto slot_at = [&](Index place) {
    return grain * static_cast<Index>((stretch(place) + shift) / kUnit);
  };
  const auto earlier_slots = [&](Index place) {
    return grain * SumOfFloors(epoch, kUnit, kShiftStep, stretch(place) + first_shift);
  };
  auto counts = Buffer<int32_t>::Reserved(line.order.size());
  for (const Line::Cell& cell : line.cells) {
    if (cell.stride != 0) {
      const Wide turns =
          earlier_slots(cell.end) - earlier_slots(cell.start) + random.Below(cell.size());
      CountCycle(cell, slot_at(cell.end) - slot_at(cell.start),
                 static_cast<Index>(turns % cell.size()), counts);
      continue;
    }
    for (Index position = cell.first; position < cell.last; ++position) {
      counts[position] = static_cast<int32_t>(slot_at(line.ends[position]) -
                                              slot_at(line.StartOf(cell, position)));
    }
  }
  return counts;
}

}  // namespace varibatch
