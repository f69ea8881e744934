#include "core/methods/repulsive/dart_board.h"

#include <bit>

#include "core/simd/vectors.h"

namespace varibatch {

DartBoard::DartBoard(const Kernel& kernel, const Sketch& sketch, ConflictLimits limits,
                     Index batch_size)
    : kernel_(kernel),
      sketch_(sketch),
      limits_(limits),
      panels_(CeilDiv(batch_size, kWidth)),
      sketches_(batch_size, sketch.dimensions),
      vectors_(batch_size, kernel.embedding().dimensions()),
      norms_(sketches_.padded()),
      tails_(sketches_.padded()),
      classes_(sketches_.padded()),
      volley_sketches_(kVolley * sketch.dimensions),
      doubts_(kVolley * panels_) {}

Index DartBoard::Throw(const Darts& darts, Random& random, std::span<Index> rows) {
  count_ = 0;
  accepted_.clear();
  std::array<Index, kVolley> next{};
  const auto aim = [&] {
    for (Index& row : next) sketch_.Prefetch(row = darts.Throw(random));
  };
  aim();
  for (Index left = Darts::Budget(std::ssize(rows)); left > 0; left -= kVolley) {
    const std::array<Index, kVolley> current = next;
    aim();
    const Index screened = count_;
    for (const Dart& dart : std::span(volley_).first(ScreenVolley(current))) {
      if (!Fits(dart, screened)) continue;
      rows[count_] = dart.row;
      Accept(dart);
      if (count_ == std::ssize(rows)) return count_;
    }
  }
  return count_;
}

// Leaves in volley_ the darts that no accepted row rules out for certain, and returns how many.
Index DartBoard::ScreenVolley(const std::array<Index, kVolley>& rows) {
  const Index width = sketch_.dimensions;
  for (Index i = 0; i < kVolley; ++i) {
    const Sketch::Lengths lengths = sketch_.lengths[rows[i]];
    const int32_t row_class = kernel_.uses_labels() ? kernel_.dataset().ClassOf(rows[i]) : 0;
    volley_[i] = {rows[i],
                  {lengths.squared, lengths.tail, static_cast<float>(row_class)},
                  &doubts_[i * panels_]};
    std::copy_n(sketch_.Row(rows[i]), width, &volley_sketches_[i * width]);
  }
  Index alive = kVolley;
  for (Index panel = 0; panel * kWidth < count_ && alive > 0; ++panel) {
    Products({volley_sketches_.data(), width}, alive, sketches_,
             {panel * kWidth, (panel + 1) * kWidth, width}, dots_.data(), kWidth);
    Index kept = 0;
    for (Index i = 0; i < alive; ++i) {
      if (!Screen(volley_[i], panel, &dots_[i * kWidth])) continue;
      if (kept != i) {
        volley_[kept] = volley_[i];
        std::copy_n(&volley_sketches_[i * width], width, &volley_sketches_[kept * width]);
      }
      ++kept;
    }
    alive = kept;
  }
  return alive;
}

// False if the dart conflicts for certain with a row of the panel; otherwise notes the doubts.
bool DartBoard::Screen(const Dart& dart, Index panel, const float* dots) const {
  const Index first = panel * kWidth;
  const uint32_t present = ~uint32_t{0} >> std::max<Index>(0, first + kWidth - count_);
  const Screening screening =
      ScreenPairs(dots, dart.bounds, {&norms_[first], &tails_[first], &classes_[first]}, limits_);
  dart.doubts[panel] = screening.possible & present;
  return (screening.conflicts & present) == 0;
}

// The dart has passed the screening against the first `screened` accepted rows. If it fits, its
// full row is left in the next place of vectors_.
bool DartBoard::Fits(const Dart& dart, Index screened) {
  for (Index panel = screened / kWidth; screened < count_ && panel * kWidth < count_; ++panel) {
    Products({sketch_.Row(dart.row), 0}, 1, sketches_,
             {panel * kWidth, (panel + 1) * kWidth, sketch_.dimensions}, dots_.data(), kWidth);
    if (!Screen(dart, panel, dots_.data())) return false;
  }
  if (accepted_.contains(dart.row)) return false;
  const Index width = kernel_.embedding().dimensions();
  float* vector = &vectors_[count_ * width];
  kernel_.embedding().Get(dart.row, vector);
  for (Index panel = 0; panel * kWidth < count_; ++panel) {
    for (uint32_t doubts = dart.doubts[panel]; doubts != 0; doubts &= doubts - 1) {
      const Index other = panel * kWidth + std::countr_zero(doubts);
      const bool same_class = classes_[other] == dart.bounds.row_class;
      if (SquaredDistance(vector, &vectors_[other * width], width) <
          (same_class ? limits_.same_class : limits_.other_class)) {
        return false;
      }
    }
  }
  return true;
}

void DartBoard::Accept(const Dart& dart) {
  accepted_.insert(dart.row);
  sketches_.Set(count_, sketch_.Row(dart.row));
  norms_[count_] = dart.bounds.norm;
  tails_[count_] = dart.bounds.tail;
  classes_[count_] = dart.bounds.row_class;
  ++count_;
}

}  // namespace varibatch
