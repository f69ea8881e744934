#include "core/methods/repulsive/projection_dpp.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

namespace varibatch {

ProjectionDpp::ProjectionDpp(const Spectrum& spectrum, const RowProposals& proposals, Index size)
    : spectrum_(spectrum),
      proposals_(proposals),
      size_(size),
      entries_(kGroup, size),
      // An odd number of cache lines, so that a column's values do not crowd into a few cache sets.
      stride_(RoundUp(size, kGroup) + 16),
      directions_(size, stride_),
      coordinates_(size, kGroup),
      mirrors_(kGroup, size) {}

Index ProjectionDpp::Draw(std::span<const int32_t> eigenvectors, Random& random,
                          std::span<Index> rows) {
  // What rounding leaves of a row in the span of the accepted ones is far below this share.
  constexpr double kLeastShare = 1e-9;
  constexpr int kSecondLevelCache = 2;
  std::ranges::fill(directions_, 0);
  for (Index i = 0; i < size_; ++i) directions_[i * stride_ + i] = 1;
  std::array<float, kGroup> norms{};
  std::array<float, kGroup> residuals{};
  ListCacheLines(eigenvectors);
  auto next = proposals_.Draw(spectrum_, eigenvectors, random);
  Index count = 0;
  for (Index groups = 4 * size_ + 16; groups > 0 && count < size_; --groups) {
    const auto proposed = std::exchange(next, proposals_.Draw(spectrum_, eigenvectors, random));
    GatherEntries(proposed, eigenvectors);
    if (count == 0) {
      std::copy_n(&entries_.at(0, 0), coordinates_.size(), coordinates_.data());
    } else {
      Products({directions_.data(), stride_}, size_ - count, entries_, coordinates_.data());
    }
    ColumnSquares(&entries_.at(0, 0), size_, norms.data());
    ColumnSquares(coordinates_.data(), size_ - count, residuals.data());
    reflections_.clear();
    for (Index i = 0; i < kGroup && count < size_; ++i) {
      // Memory is the bottleneck, so the next group's rows arrive during this one's arithmetic.
      const float* later = &spectrum_.vectors[next[i] * spectrum_.rank()];
      for (const int32_t j : lines_) __builtin_prefetch(later + j, 0, kSecondLevelCache);
      if (residuals[i] <= std::max(random.Unit(), kLeastShare) * norms[i]) continue;
      if (std::find(rows.data(), &rows[count], proposed[i]) != &rows[count]) continue;
      ReflectAndMeasure(AddReflection(i, size_ - count, residuals[i]), coordinates_.data(),
                        residuals.data());
      rows[count++] = proposed[i];
    }
    ReflectInTurn(reflections_, RoundUp(size_, kGroup), stride_, directions_.data());
  }
  return count;
}

void ProjectionDpp::ListCacheLines(std::span<const int32_t> eigenvectors) {
  lines_.clear();
  std::ranges::unique_copy(eigenvectors, std::back_inserter(lines_), {},
                           [](int32_t j) { return j / 16; });
}

// Several rows at a time, so that their cache misses overlap.
void ProjectionDpp::GatherEntries(const std::array<Index, kGroup>& proposed,
                                  std::span<const int32_t> eigenvectors) {
  constexpr Index kTogether = 8;
  for (Index first = 0; first < kGroup; first += kTogether) {
    std::array<const float*, kTogether> rows{};
    for (Index i = 0; i < kTogether; ++i) {
      rows[i] = &spectrum_.vectors[proposed[first + i] * spectrum_.rank()];
    }
    float* entry = &entries_.at(first, 0);
    for (const int32_t j : eigenvectors) {
#pragma GCC unroll 8
      for (Index i = 0; i < kTogether; ++i) entry[i] = rows[i][j];
      entry += kGroup;
    }
  }
}

// A Householder reflection turns the proposal onto the last direction, which is then dropped.
const Reflection& ProjectionDpp::AddReflection(Index proposal, Index dimensions,
                                               float squared_length) {
  float* mirror = &mirrors_[std::ssize(reflections_) * size_];
  for (Index j = 0; j < dimensions; ++j) mirror[j] = coordinates_[j * kGroup + proposal];
  const float length = std::sqrt(squared_length);
  float& last = mirror[dimensions - 1];
  last += std::copysign(length, last);
  return reflections_.emplace_back(mirror, 1 / (length * std::abs(last)), dimensions);
}

}  // namespace varibatch
