#pragma once

#include <cstdint>

#include "core/epochs/layout/row_layout.h"

namespace varibatch {

// By position: how often its row comes in the epoch, which is its expectation rounded up or down.
//
// The stretched line is shifted by a part of a slot, and each row gets the slots that begin within
// it. A cycle instead gives its slots to its rows in turn, going on from where the epoch before
// stopped. The shift advances by a fixed step each epoch, so the slots of all earlier epochs are a
// sum of floors of an arithmetic progression, which Euclid's algorithm finds for any epoch.
//
// If every subgroup is a cycle, each can be given its slots `grain` at a time.
Buffer<int32_t> CountEpoch(const RowLayout& layout, const Schedule& schedule,
                           const Random& sequence, Index epoch, Index grain = 1);

}  // namespace varibatch
