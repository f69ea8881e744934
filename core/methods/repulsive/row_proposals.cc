#include "core/methods/repulsive/row_proposals.h"

#include <algorithm>
#include <vector>

namespace varibatch {
namespace {

// The share of a block's mass that ends at each of its rows.
struct BlockShares {
  BlockShares(const Spectrum& spectrum, Index eigenvector, Index block) {
    for (Index i = 0; i < RowProposals::kBlock; ++i) {
      const Index row = block * RowProposals::kBlock + i;
      if (row < spectrum.rows) {
        const double entry = spectrum.vectors[row * spectrum.rank() + eigenvector];
        mass += entry * entry;
      }
      ends[i] = mass;
    }
    for (double& end : ends) end = mass > 0 ? end / mass : 1;
  }

  double mass = 0;
  std::array<double, RowProposals::kBlock> ends{};
};

uint8_t LeadingByte(double share) { return static_cast<uint8_t>(std::min(255.0, 256 * share)); }

}  // namespace

RowProposals RowProposals::Of(const Spectrum& spectrum, Computation& computation) {
  const Index blocks = CeilDiv(spectrum.rows, kBlock);
  RowProposals proposals{blocks, Buffer<Block>(spectrum.rank(), blocks)};
  computation.ParallelFor(
      "building proposal tables", spectrum.rank(), 16, [&](Index first, Index last) {
        Buffer<double> masses(last - first, blocks);
        for (Index block = 0; block < blocks; ++block) {
          for (Index j = first; j < last; ++j) {
            const BlockShares shares(spectrum, j, block);
            masses[(j - first) * blocks + block] = shares.mass;
            std::ranges::transform(
                shares.ends, proposals.tables[j * blocks + block].rough_ends.begin(), LeadingByte);
          }
        }
        Buffer<CompactAliasSlot> slots(blocks);
        for (Index j = first; j < last; ++j) {
          BuildAliasTable(masses.Slice((j - first) * blocks, (j - first + 1) * blocks),
                          slots.data());
          for (Index i = 0; i < blocks; ++i) proposals.tables[j * blocks + i].slot = slots[i];
        }
      });
  return proposals;
}

// In stages, so that each stage's cache misses overlap.
std::array<Index, RowProposals::kAtOnce> RowProposals::Draw(const Spectrum& spectrum,
                                                            std::span<const int32_t> eigenvectors,
                                                            Random& random) const {
  std::array<int32_t, kAtOnce> sources{};
  std::array<Index, kAtOnce> drawn{};
  const auto block = [&](Index i) { return &tables[sources[i] * blocks + drawn[i]]; };
  for (Index i = 0; i < kAtOnce; ++i) {
    sources[i] = eigenvectors[random.Below(std::ssize(eigenvectors))];
    drawn[i] = random.Below(blocks);
    __builtin_prefetch(block(i));
  }
  for (Index i = 0; i < kAtOnce; ++i) {
    drawn[i] = block(i)->slot.Resolve(drawn[i], random.Unit());
    __builtin_prefetch(block(i));
  }
  for (Index i = 0; i < kAtOnce; ++i) {
    const double point = random.Unit();
    const uint8_t rough_point = LeadingByte(point);
    const auto& rough_ends = block(i)->rough_ends;
    Index within = std::ranges::count_if(rough_ends, [&](auto end) { return end < rough_point; });
    if (rough_ends[within] == rough_point) {
      within = std::ranges::count_if(BlockShares(spectrum, sources[i], drawn[i]).ends,
                                     [&](double end) { return end <= point; });
    }
    drawn[i] = drawn[i] * kBlock + within;
  }
  return drawn;
}

}  // namespace varibatch
