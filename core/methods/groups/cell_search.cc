#include "core/methods/groups/cell_search.h"

#include <algorithm>
#include <limits>

#include "core/plan/distinct.h"
#include "core/simd/arg_max.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

constexpr float kRuledOut = -std::numeric_limits<float>::infinity();
constexpr Index kAnchorsAtOnce = 12;

}  // namespace

Index CellSearch::Bytes(Index most_rows, Index dimensions) {
  // The panels, the anchors' products, and the points of the largest group.
  const Index rows = RoundUp(most_rows, Panels<float>::kWidth);
  return (rows * (dimensions + kAnchorsAtOnce + 8) + std::min<Index>(rows, 512) * dimensions) *
         Index{sizeof(float)};
}

CellSearch::CellSearch(Index most_rows, const RowVectors& vectors, Rules rules)
    : vectors_(vectors),
      rules_(rules),
      panels_(Panels<float>::Reserved(most_rows, vectors.dimensions)) {}

std::span<const Index> CellSearch::Group(std::span<const Index> rows,
                                         const std::function<Index(Index)>& size_after) {
  Load(rows);
  while (taken_.size() < rows.size()) {
    const Index before = std::ssize(taken_);
    const Index size = std::min(size_after(before), std::ssize(rows) - before);
    const Index anchor = TakeNextFree();
    if (size > 1) AddNeighbors(anchor, size);
    while (std::ssize(taken_) < before + size) TakeNextFree();
  }
  return taken_;
}

void CellSearch::Load(std::span<const Index> rows) {
  rows_ = rows;
  offsets_.assign(RoundUp(std::ssize(rows), Panels<float>::kWidth), kRuledOut);
  points_.resize(vectors_.dimensions);
  for (Index place = 0; place < std::ssize(rows); ++place) {
    vectors_.get(rows[place], points_.data());
    panels_.Set(place, points_.data());
    offsets_[place] = -Dot(points_.data(), points_.data(), vectors_.dimensions) / 2;
  }
  free_offsets_ = offsets_;
  next_free_ = 0;
  anchors_.clear();
  taken_.clear();
}

Index CellSearch::TakeNextFree() {
  while (free_offsets_[next_free_] == kRuledOut) ++next_free_;
  Take(next_free_);
  return next_free_;
}

void CellSearch::Take(Index place) {
  free_offsets_[place] = kRuledOut;
  taken_.push_back(place);
}

std::span<float> CellSearch::DotsOf(Index anchor) {
  const Index width = vectors_.dimensions;
  const Index size = std::ssize(offsets_);
  if (!std::ranges::binary_search(anchors_, anchor)) {
    anchors_ = {anchor};
    for (Index place = anchor; place < size && std::ssize(anchors_) < kAnchorsAtOnce; ++place) {
      if (free_offsets_[place] != kRuledOut) anchors_.push_back(place);
    }
    points_.resize(anchors_.size() * width);
    dots_.resize(anchors_.size() * size);
    for (size_t i = 0; i < anchors_.size(); ++i)
      vectors_.get(rows_[anchors_[i]], &points_[i * width]);
    Products({points_.data(), width}, std::ssize(anchors_), panels_, {0, size, width}, dots_.data(),
             size);
  }
  const Index number = std::ranges::find(anchors_, anchor) - anchors_.begin();
  return std::span(dots_).subspan(number * size, size);
}

float CellSearch::RuleOutCore(Index anchor, std::span<float> dots) const {
  dots[anchor] = kRuledOut;
  float nearness = 0;
  for (Index i = 0; i < rules_.hard_core; ++i) {
    const Index place = ArgMax(offsets_.data(), 1, dots.data(), std::ssize(dots));
    nearness = offsets_[place] + dots[place];
    dots[place] = kRuledOut;
  }
  RuleOutAsNearAs(nearness, dots);
  return std::max(0.0F, -2 * (offsets_[anchor] + nearness));
}

// Copies of a row are equally near, so one pass rules out any number of them.
void CellSearch::RuleOutAsNearAs(float nearness, std::span<float> dots) const {
  const float* offsets = offsets_.data();
  float* values = dots.data();
#pragma omp simd
  for (size_t j = 0; j < dots.size(); ++j) {
    values[j] = offsets[j] + values[j] >= nearness ? kRuledOut : values[j];
  }
}

bool CellSearch::RuleOutSharedValue(Index place, std::span<const Index> group,
                                    std::span<float> dots) const {
  for (const Attribute* attribute : rules_.distinct) {
    const int32_t code = attribute->codes[rows_[place]];
    const auto holds = [&](Index at) {
      return HoldsValue(rules_.distinct, rows_[at], *attribute, code);
    };
    if (std::ranges::none_of(group, holds)) continue;
    for (Index at = 0; at < std::ssize(rows_); ++at) {
      if (holds(at)) dots[at] = kRuledOut;
    }
    return true;
  }
  return false;
}

void CellSearch::AddNeighbors(Index anchor, Index size) {
  const Index width = vectors_.dimensions;
  const std::span<float> dots = DotsOf(anchor);
  const float core = rules_.hard_core > 0 ? RuleOutCore(anchor, dots) : -1;
  points_.resize(size * width);
  Index count = 1;
  for (Index tries = 8 * size + 16; count < size && tries > 0; --tries) {
    const Index place = ArgMax(free_offsets_.data(), 1, dots.data(), std::ssize(dots));
    const float nearness = free_offsets_[place] + dots[place];
    if (nearness == kRuledOut) return;
    if (RuleOutSharedValue(place, std::span(taken_).last(count), dots)) continue;
    bool is_apart = true;
    if (core >= 0) {
      float* point = &points_[count * width];
      vectors_.get(rows_[place], point);
      for (Index i = 1; i < count && is_apart; ++i) {
        is_apart = SquaredDistance(point, &points_[i * width], width) > core;
      }
    }
    if (is_apart) {
      Take(place);
      ++count;
    } else {
      RuleOutAsNearAs(nearness, dots);
    }
  }
}

}  // namespace varibatch
