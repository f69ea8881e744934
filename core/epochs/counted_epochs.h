#pragma once

#include "core/epochs/deal/deal.h"
#include "core/epochs/deal/epoch_table.h"

namespace varibatch {

// Moves a table's entries about, each within the whole strata of its quota. It may put a row twice
// in a batch, so the setup must have distinct values. Thread-safe.
class Seating {
 public:
  virtual ~Seating() = default;

  virtual void Arrange(Random random, const DrawContext& context, EpochTable& table) const = 0;
  // The most memory that Arrange takes, which the caller reserves.
  virtual Index bytes() const = 0;
};

// Deals whole epochs for any target: how often each row comes is counted first, and those
// slots are then dealt over the steps. An epoch's table takes a pass over the rows, whichever epoch
// it is, and its steps share it. With a seating, filled rows keep their places.
DealPointer DealByCounts(const SamplerSetup& setup, Stratify stratify,
                         std::shared_ptr<const Seating> seating, Computation& computation);

}  // namespace varibatch
