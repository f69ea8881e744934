#pragma once

#include <span>

#include "core/epochs/deal/epoch_table.h"

namespace varibatch {

// Moves a table's entries about, each within its block. It may put a row twice in a batch, so the
// setup must have distinct values. Thread-safe.
class Seating {
 public:
  // Consecutive whole strata of one subgroup, in some steps.
  struct Block {
    Index subgroup;
    Index first_stratum;
    Index strata;
    std::span<const int32_t> steps;
  };

  virtual ~Seating() = default;

  virtual void Arrange(std::span<const Block> blocks, Random random, const DrawContext& context,
                       EpochTable& table) const = 0;
  // The most memory that Arrange takes, which the caller reserves.
  virtual Index bytes() const = 0;
};

}  // namespace varibatch
