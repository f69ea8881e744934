#include "core/simd/products.h"

#include <algorithm>

// clang-format off
#include "core/simd/targets.h"
#define HWY_TARGET_INCLUDE "core/simd/products.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace varibatch::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// kRows by kVectors sums stay in registers while the depth goes by. Each lane is one output.
template <int kRows, int kVectors, typename T>
HWY_INLINE void Tile(Strided<T> a, const T* b, Index depth, T* out, Index out_stride) {
  const hn::ScalableTag<T> d;
  constexpr Index kLanes = hn::MaxLanes(d);
  hn::Vec<decltype(d)> sums[kRows * kVectors];
#pragma GCC unroll 16
  for (auto& sum : sums) sum = hn::Zero(d);
  for (Index t = 0; t < depth; ++t, a.data += a.step, b += Panels<T>::kWidth) {
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const auto factor = hn::Set(d, a.data[r * a.stride]);
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        auto& sum = sums[r * kVectors + v];
        sum = hn::MulAdd(factor, hn::Load(d, b + v * kLanes), sum);
      }
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kVectors; ++i) {
    hn::StoreU(sums[i], d, out + i / kVectors * out_stride + i % kVectors * kLanes);
  }
}

// Multiplies one panel by the rows from `row` on, kRows at a time; returns the first row left.
template <int kRows, int kVectors, typename T>
HWY_INLINE Index Tiles(Strided<T> a, Index row, Index last_row, const T* panel, Index depth, T* out,
                       Index out_stride) {
  constexpr Index kColumns = kVectors * hn::MaxLanes(hn::ScalableTag<T>());
  for (; row + kRows <= last_row; row += kRows) {
    for (Index column = 0; column < Panels<T>::kWidth; column += kColumns) {
      Tile<kRows, kVectors, T>({a.data + row * a.stride, a.stride, a.step}, panel + column, depth,
                               out + row * out_stride + column, out_stride);
    }
  }
  return row;
}

template <typename T>
void AllProducts(Strided<T> a, Index rows, const Panels<T>& b, PanelRange range, T* out,
                 Index out_stride) {
  constexpr Index kRowsInCache = 48;
  constexpr int kWholePanel = Panels<T>::kWidth / hn::MaxLanes(hn::ScalableTag<T>());
  for (Index first_row = 0; first_row < rows; first_row += kRowsInCache) {
    const Index last_row = std::min(rows, first_row + kRowsInCache);
    for (Index j = range.first; j < range.last; j += Panels<T>::kWidth) {
      const T* panel = &b.at(j, 0);
      T* to = out + j - range.first;
      Index row = Tiles<6, 2>(a, first_row, last_row, panel, range.depth, to, out_stride);
      row = Tiles<2, kWholePanel>(a, row, last_row, panel, range.depth, to, out_stride);
      Tiles<1, kWholePanel>(a, row, last_row, panel, range.depth, to, out_stride);
    }
  }
}

}  // namespace varibatch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace varibatch {

void Products(Strided<float> a, Index rows, const Panels<float>& b, PanelRange range, float* out,
              Index out_stride) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(AllProducts<float>)(a, rows, b, range, out, out_stride);
}

void Products(Strided<double> a, Index rows, const Panels<double>& b, PanelRange range, double* out,
              Index out_stride) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(AllProducts<double>)(a, rows, b, range, out, out_stride);
}

}  // namespace varibatch
#endif
