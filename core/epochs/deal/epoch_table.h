#pragma once

#include <cstdint>
#include <span>

#include "core/epochs/layout/row_layout.h"

namespace varibatch {

// An epoch's batches, as positions in a layout.
struct EpochTable {
  // Marks an entry whose row is there only because the right one could not be.
  static constexpr uint32_t kFilled = uint32_t{1} << 31;
  static Index PositionOf(uint32_t entry) { return entry & ~kFilled; }

  // For a layout of one subgroup. Gives each position as many steps as `counts` says, and each step
  // one slot of each stratum.
  EpochTable(const RowLayout& layout, const Schedule& schedule, std::span<const int32_t> counts,
             Random random, const DrawContext& context);

  // All in whole strata, for the caller to set.
  EpochTable(Index steps, Index batch_size)
      : steps(steps),
        batch_size(batch_size),
        whole_strata(batch_size),
        entries(Buffer<uint32_t>::Reserved(steps * batch_size)) {}

  Index SlotAt(Index step, Index place) const { return place * steps + step; }
  uint32_t& At(Index step, Index place) { return entries[SlotAt(step, place)]; }
  uint32_t At(Index step, Index place) const { return entries[SlotAt(step, place)]; }
  // Lists a step's slots, and returns how many are filled.
  Index Read(Index step, bool filled_last, std::span<Index> slots) const;

  Index steps;
  Index batch_size;
  // The first so many places of every batch are the subgroups' whole strata, the same at each step.
  // The others are shared by the subgroups' short strata.
  Index whole_strata = 0;
  // Place after place, so that dealing a stratum stays in the cache.
  Buffer<uint32_t> entries;
  // By slot, if rows take turns: only those of one layer may change places without coming early.
  Buffer<int32_t> layers{};
  bool has_single_sources = false;
};

}  // namespace varibatch
