#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/methods/repulsive/row_proposals.h"
#include "core/simd/products.h"
#include "core/simd/reflection.h"

namespace varibatch {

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
  static_assert(kGroup == RowProposals::kAtOnce);

  void ListCacheLines(std::span<const int32_t> eigenvectors);
  void GatherEntries(const std::array<Index, kGroup>& proposed,
                     std::span<const int32_t> eigenvectors);
  const Reflection& AddReflection(Index proposal, Index dimensions, float squared_length);

  const Spectrum& spectrum_;
  const RowProposals& proposals_;
  Index size_;
  // One chosen eigenvector from each cache line of a row.
  std::vector<int32_t> lines_;
  Panels<float> entries_;
  // One row for each direction that is orthogonal to the accepted rows.
  Index stride_;
  Buffer<float> directions_;
  // Of the proposed rows, along each of those.
  Buffer<float> coordinates_;
  // Those of this group. They reach the coordinates at once and the directions at its end.
  std::vector<Reflection> reflections_;
  Buffer<float> mirrors_;
};

}  // namespace varibatch
