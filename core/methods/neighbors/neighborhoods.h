#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "core/kernel/row_vectors.h"
#include "core/methods/epochs/line.h"

namespace varibatch {

// A line's positions in an order in which any run of kCellRows is a compact cell of a tree.
//
// Rows are compared by their signals, or else by their features, or else not at all. Each band
// therefore has two regions: its rows with signals, and the rest.
class Neighborhoods {
 public:
  // Neighbours are sought within one cell, so the time is linear in the rows.
  static constexpr Index kCellRows = 2048;

  struct Region {
    std::span<const int32_t> positions;
    // Null if its rows cannot be compared.
    const RowVectors* vectors;
  };

  Neighborhoods(const SamplerSetup& setup, const Line& line, Job& job);

  std::array<Region, 2> RegionsOf(Index band) const;
  // 0 if no rows can be compared.
  Index most_dimensions() const;

 private:
  struct Order {
    Buffer<int32_t> positions;
    // By region, and once more: where it begins.
    Buffer<Index> starts;
  };

  Order Build(const SamplerSetup& setup, const Line& line, Job& job) const;

  std::optional<RowVectors> signals_;
  std::optional<RowVectors> features_;
  std::shared_ptr<const Order> order_;
};

}  // namespace varibatch
