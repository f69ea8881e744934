#pragma once

#include <memory>

#include "core/epochs/deal/deal.h"

namespace varibatch {

// A round that draws rows by the size of their last gradient. Swaps and halving lower the part of a
// step's variance that comes from rows being alike. This lowers the other part, which is the larger
// in a network: most rows are soon learnt, and then say almost nothing.
struct Focus {
  // Refuses what focus cannot keep its promises under.
  static void Check(const SamplerSetup& setup);
  // The specification has signals.
  static Focus On(const SamplerSetup& setup, Computation& computation);

  // Its epochs are the rounds.
  Schedule schedule;
  DealPointer deal;
  // By row: its chance under the target over its chance here.
  std::shared_ptr<const Buffer<float>> weights;
};

}  // namespace varibatch
