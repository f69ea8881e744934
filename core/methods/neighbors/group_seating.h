#pragma once

#include "core/methods/epochs/counted_deal.h"
#include "core/methods/neighbors/group_layout.h"

namespace varibatch {

// Gives each of a batch's groups, which lie one after another in a table, rows that are near each
// other. The j-th groups of all steps come from the j-th part of a tree, so a batch's groups are
// unlike each other. The search runs on all of the job's threads.
std::shared_ptr<const Seating> SeatInGroups(const SamplerSetup& setup, GroupLayout layout,
                                            Index hard_core, Job& job);

}  // namespace varibatch
