#pragma once

#include <cstdint>

#include "core/epochs/layout/row_layout.h"

namespace varibatch {

// Cuts the line into slots. It is stretched by the number of steps and shifted by a part of a slot,
// and a range gets the slots that begin within it. The shift advances by a fixed step each epoch,
// so the slots of all earlier epochs are a sum of floors of an arithmetic progression, which
// Euclid's algorithm finds for any epoch.
class SlotLine {
 public:
  // Slots come `grain` at a time.
  SlotLine(Index first_shift, Index grain) : first_shift_(first_shift), grain_(grain) {}

  Index SlotsUpTo(Index place, Index steps, Index epoch) const;
  // Their sum over the first so many epochs, modulo 2^128.
  __uint128_t SlotsInEpochs(Index place, Index steps, Index epochs) const;

 private:
  __uint128_t Stretch(Index place, Index steps) const;

  Index first_shift_;
  Index grain_;
};

// By position: how often its row comes in the epoch, which is its expectation rounded up or down. A
// cycle gives its slots to its rows in turn, going on from where the epoch before stopped.
Buffer<int32_t> CountEpoch(const RowLayout& layout, const Schedule& schedule,
                           const Random& sequence, Index epoch);

}  // namespace varibatch
