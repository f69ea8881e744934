#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/base/alias_table.h"
#include "core/kernel/spectrum.h"
#include "core/simd/products.h"

namespace varibatch {

// Draws a row in proportion to its squared entry in one eigenvector. Tables over blocks of rows
// take an eighth of the memory that tables over rows would.
struct RowProposals {
  static constexpr Index kBlock = 8;

  static RowProposals Of(const Spectrum& spectrum, Job& job);

  auto Fields() { return std::tie(blocks, tables); }

  Index blocks = 0;
  // One for each eigenvector.
  Buffer<CompactAliasSlot> tables;
};

// The second stage of a k-DPP, by rejection (Barthelme, Tremblay and Amblard, AISTATS 2023).
// A row is proposed in proportion to its squared norm in the chosen eigenvectors, and accepted with
// the share of that which is orthogonal to the rows so far. That takes about k ln k proposals,
// whatever the number of rows. Scratch space for one thread; what it is given outlives it.
class ProjectionDpp {
 public:
  ProjectionDpp(const Spectrum& spectrum, const RowProposals& proposals, Index size);

  // Returns how many rows it has set: all, unless rounding has left no row to accept.
  Index Draw(std::span<const int32_t> eigenvectors, Random& random, std::span<Index> rows);

 private:
  static constexpr Index kGroup = Panels<float>::kWidth;

  void Propose(std::span<const int32_t> eigenvectors, Random& random);
  Index DrawWithin(Index block, int32_t eigenvector, Random& random) const;
  void RemoveDirection(Index proposal, Index dimensions, float squared_length);

  const Spectrum& spectrum_;
  const RowProposals& proposals_;
  Index size_;
  std::array<Index, kGroup> proposed_{};
  Panels<float> entries_;
  // One row for each direction that is orthogonal to the accepted rows: that direction, then the
  // proposed rows' coordinates along it. One reflection updates both.
  Index width_;
  Buffer<float> complement_;
  std::vector<float> mirror_;
};

}  // namespace varibatch
