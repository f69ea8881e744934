#include "core/sampling/projection_dpp.h"

#include <algorithm>
#include <cmath>

#include "core/simd/reflection.h"

namespace varibatch {

RowProposals RowProposals::Of(const Spectrum& spectrum, Job& job) {
  const Index rank = spectrum.rank();
  const Index blocks = CeilDiv(spectrum.rows, kBlock);
  RowProposals proposals{blocks, Buffer<CompactAliasSlot>(rank, blocks)};
  job.ParallelFor("building proposal tables", rank, 16, [&](Index first, Index last) {
    Buffer<double> masses(last - first, blocks);
    for (Index row = 0; row < spectrum.rows; ++row) {
      for (Index j = first; j < last; ++j) {
        const double entry = spectrum.vectors[row * rank + j];
        masses[(j - first) * blocks + row / kBlock] += entry * entry;
      }
    }
    for (Index j = first; j < last; ++j) {
      BuildAliasTable(masses.Slice((j - first) * blocks, (j - first + 1) * blocks),
                      &proposals.tables[j * blocks]);
    }
  });
  return proposals;
}

ProjectionDpp::ProjectionDpp(const Spectrum& spectrum, const RowProposals& proposals, Index size)
    : spectrum_(spectrum),
      proposals_(proposals),
      size_(size),
      entries_(kGroup, size),
      width_(RoundUp(size, kGroup) + kGroup),
      complement_(size, width_),
      mirror_(size) {}

Index ProjectionDpp::Draw(std::span<const int32_t> eigenvectors, Random& random,
                          std::span<Index> rows) {
  // What rounding leaves of a row in the span of the accepted ones is far below this share.
  constexpr double kLeastShare = 1e-9;
  std::ranges::fill(complement_, 0);
  for (Index i = 0; i < size_; ++i) complement_[i * width_ + i] = 1;
  std::array<float, kGroup> norms{};
  std::array<float, kGroup> residuals{};
  Index count = 0;
  for (Index groups = 4 * size_ + 16; groups > 0 && count < size_; --groups) {
    Propose(eigenvectors, random);
    float* coordinates = &complement_[width_ - kGroup];
    Products({complement_.data(), width_}, size_ - count, entries_, {0, kGroup, size_}, coordinates,
             width_);
    ColumnSquares(&entries_.at(0, 0), size_, kGroup, norms.data());
    ColumnSquares(coordinates, size_ - count, width_, residuals.data());
    for (Index i = 0; i < kGroup && count < size_; ++i) {
      if (residuals[i] <= std::max(random.Unit(), kLeastShare) * norms[i]) continue;
      if (std::find(rows.data(), &rows[count], proposed_[i]) != &rows[count]) continue;
      RemoveDirection(i, size_ - count, residuals[i]);
      rows[count++] = proposed_[i];
      ColumnSquares(coordinates, size_ - count, width_, residuals.data());
    }
  }
  return count;
}

// In stages, so that each stage's cache misses overlap.
void ProjectionDpp::Propose(std::span<const int32_t> eigenvectors, Random& random) {
  const Index rank = spectrum_.rank();
  std::array<int32_t, kGroup> sources{};
  const auto slot = [&](Index i) {
    return &proposals_.tables[sources[i] * proposals_.blocks + proposed_[i]];
  };
  for (Index i = 0; i < kGroup; ++i) {
    sources[i] = eigenvectors[random.Below(size_)];
    proposed_[i] = random.Below(proposals_.blocks);
    __builtin_prefetch(slot(i));
  }
  for (Index i = 0; i < kGroup; ++i) {
    proposed_[i] = slot(i)->Resolve(proposed_[i], random.Unit());
    const Index first = proposed_[i] * RowProposals::kBlock;
    for (Index row = first; row < std::min(spectrum_.rows, first + RowProposals::kBlock); ++row) {
      __builtin_prefetch(&spectrum_.vectors[row * rank + sources[i]]);
    }
  }
  for (Index i = 0; i < kGroup; ++i) proposed_[i] = DrawWithin(proposed_[i], sources[i], random);
  for (Index i = 0; i < kGroup; ++i) {
    const float* row = &spectrum_.vectors[proposed_[i] * rank];
    const float* later = &spectrum_.vectors[proposed_[std::min(i + 2, kGroup - 1)] * rank];
    float* entry = &entries_.at(i, 0);
    for (const int32_t j : eigenvectors) {
      __builtin_prefetch(later + j);
      *entry = row[j];
      entry += kGroup;
    }
  }
}

Index ProjectionDpp::DrawWithin(Index block, int32_t eigenvector, Random& random) const {
  const Index first = block * RowProposals::kBlock;
  const Index count = std::min(RowProposals::kBlock, spectrum_.rows - first);
  std::array<double, RowProposals::kBlock> cumulative{};
  double total = 0;
  for (Index i = 0; i < count; ++i) {
    const double entry = spectrum_.vectors[(first + i) * spectrum_.rank() + eigenvector];
    cumulative[i] = total += entry * entry;
  }
  const double point = random.Unit() * total;
  Index row = first;
  for (Index i = 0; i + 1 < count; ++i) row += cumulative[i] <= point ? 1 : 0;
  return row;
}

// A Householder reflection turns the proposal onto the last direction, which is then dropped.
void ProjectionDpp::RemoveDirection(Index proposal, Index dimensions, float squared_length) {
  for (Index j = 0; j < dimensions; ++j) {
    mirror_[j] = complement_[(j + 1) * width_ - kGroup + proposal];
  }
  const float length = std::sqrt(squared_length);
  float& last = mirror_[dimensions - 1];
  last += std::copysign(length, last);
  Reflect(mirror_.data(), 1 / (length * std::abs(last)), dimensions, width_, complement_.data());
}

}  // namespace varibatch
