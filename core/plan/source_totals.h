#pragma once

#include <memory>

#include "core/plan/target.h"

namespace varibatch {

// Of each source's drawable rows, by its code.
struct SourceTotals {
  // The target has sources.
  static std::shared_ptr<const SourceTotals> Of(const Target& target, Computation& computation);

  Buffer<Index> rows;
  // Its share of the target.
  Buffer<double> masses;
  // Of the scope's unit, under the target. Zeros without one.
  Buffer<double> means;
};

}  // namespace varibatch
