#pragma once

#include <functional>
#include <memory>

#include "core/data/signals.h"
#include "core/kernel/embedding.h"

namespace varibatch {

// A vector of about unit length for each row, computed on demand. Thread-safe.
struct RowVectors {
  static RowVectors Of(const Embedding& embedding);
  // Each signal at length 1, or zeros where it has no direction.
  static RowVectors DirectionsOf(std::shared_ptr<const Signals> signals);

  Index rows = 0;
  Index dimensions = 0;
  std::function<void(Index row, float* out)> get;
  // See Matrix::PageIn.
  std::function<void(Index row)> page_in = [](Index) {};
};

// Whether the row's signal was reported and is not all zeros.
bool HasDirection(const Signals& signals, Index row);

}  // namespace varibatch
