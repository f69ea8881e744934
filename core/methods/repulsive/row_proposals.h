#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/base/alias_table.h"
#include "core/kernel/spectrum.h"

namespace varibatch {

// Draws rows in proportion to their squared entries in one eigenvector: a block of rows from an
// alias table, then a row of the block. That takes a quarter of the memory of tables over rows.
struct RowProposals {
  static constexpr Index kBlock = 8;
  static constexpr Index kAtOnce = 32;

  struct Block {
    CompactAliasSlot slot;
    // The leading byte of the share of the block that ends at each row. It settles all but a
    // thirtieth of draws without reading the eigenvector, which has a cache line for each row.
    std::array<uint8_t, kBlock> rough_ends;
  };

  static RowProposals Of(const Spectrum& spectrum, Computation& computation);

  // Independent rows, each for a random one of `eigenvectors`.
  std::array<Index, kAtOnce> Draw(const Spectrum& spectrum, std::span<const int32_t> eigenvectors,
                                  Random& random) const;

  auto Fields() { return std::tie(blocks, tables); }

  Index blocks = 0;
  // One for each eigenvector.
  Buffer<Block> tables;
};

}  // namespace varibatch
