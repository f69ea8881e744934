#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "core/data/matrix.h"

namespace varibatch {

// For some or all rows of a dataset, the gradient of the row's loss at a model's outputs.
// Immutable.
struct Signals {
  // Wider signals are projected to this many columns.
  static constexpr Index kWidestKept = 48;
  static constexpr Index kMostColumns = Index{1} << 18;

  // The width at which signals of `columns` values are kept. Refuses one that is out of range.
  static Index KeptWidth(Index columns);
  // Writes one row's signal as it is kept: unchanged, or by a fixed random projection that keeps
  // dot products on average. Refuses values that are not finite, naming `row`.
  static void Keep(Index row, std::span<const float> signal, std::span<float> kept);

  // `kept` has one row for each of the dataset's, and `reported` is 1 for those that are set.
  static std::shared_ptr<const Signals> Create(Index columns, Matrix kept,
                                               Buffer<uint8_t> reported);

  // As the trainer gave them.
  Index columns = 0;
  // Rows that were not reported are zeros.
  Matrix kept;
  Buffer<uint8_t> reported;
  // A hash of all the above.
  std::string id;
};

}  // namespace varibatch
