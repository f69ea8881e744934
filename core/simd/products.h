#pragma once

#include <tuple>

#include "core/base/buffer.h"

namespace varibatch {

// Vectors in memory: coordinate t of vector i is data[i * stride + t * step].
template <typename T>
struct Strided {
  const T* data;
  Index stride;
  Index step = 1;
};

// Vectors interleaved kWidth at a time, the layout in which Products reads them fastest.
// Those never set are zero. T is float or double.
template <typename T>
class Panels {
 public:
  static constexpr Index kWidth = 128 / sizeof(T);

  Panels() = default;
  Panels(Index count, Index depth)
      : count_(count), depth_(depth), values_(RoundUp(count, kWidth), depth) {}
  // Within a reservation that the caller holds.
  static Panels Reserved(Index count, Index depth) {
    Panels panels;
    panels.Fields() = std::tuple(count, depth, Buffer<T>::Reserved(RoundUp(count, kWidth) * depth));
    return panels;
  }
  template <typename U>
  Panels(Index count, Index depth, Strided<U> vectors) : Panels(count, depth) {
    for (Index first = 0; first < count; first += kWidth) {
      const Index width = std::min(kWidth, count - first);
      for (Index t = 0; t < depth; ++t) {
        T* to = &at(first, t);
        const U* from = vectors.data + first * vectors.stride + t * vectors.step;
        for (Index i = 0; i < width; ++i) to[i] = static_cast<T>(from[i * vectors.stride]);
      }
    }
  }

  template <typename U>
  void Set(Index vector, const U* coordinates) {
    T* to = &at(vector, 0);
    for (Index t = 0; t < depth_; ++t) to[t * kWidth] = static_cast<T>(coordinates[t]);
  }
  T& at(Index vector, Index t) { return values_[Offset(vector, t)]; }
  const T& at(Index vector, Index t) const { return values_[Offset(vector, t)]; }

  // The vectors from `vector` to the end of its panel, as the left side of Products.
  Strided<T> From(Index vector) const { return {&at(vector, 0), 1, kWidth}; }

  Index count() const { return count_; }
  // The count rounded up to whole panels: the length of an output row of Products.
  Index padded() const { return RoundUp(count_, kWidth); }
  Index depth() const { return depth_; }
  auto Fields() { return std::tie(count_, depth_, values_); }

 private:
  Index Offset(Index vector, Index t) const {
    return (vector / kWidth * depth_ + t) * kWidth + vector % kWidth;
  }

  Index count_ = 0;
  Index depth_ = 0;
  Buffer<T> values_;
};

// Vectors first to last of some Panels, and their leading `depth` coordinates.
// `first` is a multiple of the panel width, and `last` is rounded up to one.
struct PanelRange {
  Index first;
  Index last;
  Index depth;
};

// out[i * out_stride + j - range.first] = a_i . b_j, for i < rows and j in the range.
void Products(Strided<float> a, Index rows, const Panels<float>& b, PanelRange range, float* out,
              Index out_stride);
void Products(Strided<double> a, Index rows, const Panels<double>& b, PanelRange range, double* out,
              Index out_stride);

// The same for all of b: `out` has `rows` rows of b.padded() values.
template <typename T>
void Products(Strided<T> a, Index rows, const Panels<T>& b, T* out) {
  Products(a, rows, b, {0, b.count(), b.depth()}, out, b.padded());
}

}  // namespace varibatch
