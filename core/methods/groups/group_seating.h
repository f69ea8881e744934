#pragma once

#include "core/epochs/counted_epochs.h"
#include "core/methods/groups/group_sizes.h"

namespace varibatch {

// Gives each of a batch's groups, which lie one after another in a table, rows that are near each
// other. The j-th groups of all steps come from the j-th part of a tree, so a batch's groups are
// unlike each other. The search runs on all of the computation's threads.
std::shared_ptr<const Seating> SeatInGroups(const SamplerSetup& setup, GroupSizes sizes,
                                            Index hard_core, Computation& computation);

}  // namespace varibatch
