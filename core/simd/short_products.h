#pragma once

#include <cstdint>

#include "core/simd/products.h"

namespace varibatch {

// Panels whose coordinates are rounded to 16-bit integers on one scale. They multiply about twice
// as fast as floats. A product is off by some 1e-5 of the longest vector's squared length.
class ShortPanels {
 public:
  static constexpr Index kWidth = Panels<float>::kWidth;

  ShortPanels() = default;
  // No vector is longer than `longest`, which is positive.
  ShortPanels(const Panels<float>& panels, float longest);

  bool empty() const { return values_.empty(); }
  // Coordinates are kept in pairs, and a panel's vectors side by side.
  Index pairs() const { return pairs_; }
  const int16_t* From(Index vector) const { return &values_[Offset(vector)]; }
  // What 1 stands for.
  float unit() const { return unit_; }

 private:
  Index Offset(Index vector) const {
    return 2 * (vector / kWidth * pairs_ * kWidth + vector % kWidth);
  }

  Index pairs_ = 0;
  float unit_ = 0;
  Buffer<int16_t> values_;
};

// As Products, for `rows` vectors of a from the `first` on, which lie in one panel.
void Products(const ShortPanels& a, Index first, Index rows, const ShortPanels& b, PanelRange range,
              float* out, Index out_stride);

}  // namespace varibatch
