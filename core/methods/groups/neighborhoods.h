#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "core/epochs/layout/row_layout.h"
#include "core/kernel/row_vectors.h"

namespace varibatch {

// A layout's positions in an order in which any run of kCellRows is a compact cell of a tree.
//
// Rows are compared by their signals, or else by their features, or else not at all. Each subgroup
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

  Neighborhoods(const SamplerSetup& setup, const RowLayout& layout, Computation& computation);

  std::array<Region, 2> RegionsOf(Index subgroup) const;
  // 0 if no rows can be compared.
  Index most_dimensions() const;

 private:
  struct Order {
    Buffer<int32_t> positions;
    // By region, and once more: where it begins.
    Buffer<Index> starts;
  };

  Order Build(const SamplerSetup& setup, const RowLayout& layout, Computation& computation) const;

  std::optional<RowVectors> signals_;
  std::optional<RowVectors> features_;
  std::shared_ptr<const Order> order_;
};

}  // namespace varibatch
