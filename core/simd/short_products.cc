#include "core/simd/short_products.h"

#include <cmath>

// clang-format off
#define VARIBATCH_MULTIPLIES_INTEGERS
#include "core/simd/targets.h"
#define HWY_TARGET_INCLUDE "core/simd/short_products.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace varibatch::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Ints = hn::ScalableTag<int32_t>;
constexpr Index kLanes = hn::MaxLanes(Ints());
constexpr Index kStep = 2 * ShortPanels::kWidth;

template <int kRows>
HWY_INLINE void Tile(const int16_t* a, const int16_t* b, Index pairs, float unit, float* out,
                     Index out_stride) {
  const Ints d;
  const hn::Repartition<int16_t, Ints> shorts;
  const hn::Rebind<float, Ints> floats;
  // Arm keeps odd products in a second sum.
  hn::Vec<Ints> sums[2 * kRows];
  hn::Vec<Ints> odd[2 * kRows];
#pragma GCC unroll 16
  for (int i = 0; i < 2 * kRows; ++i) sums[i] = odd[i] = hn::Zero(d);
  for (Index t = 0; t < pairs; ++t, a += kStep, b += kStep) {
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      int32_t pair = 0;
      hwy::CopyBytes<sizeof pair>(a + 2 * r, &pair);
#pragma GCC unroll 2
      for (int i = 2 * r; i < 2 * r + 2; ++i) {
        sums[i] = hn::ReorderWidenMulAccumulate(d, hn::BitCast(shorts, hn::Set(d, pair)),
                                                hn::Load(shorts, b + i % 2 * 2 * kLanes), sums[i],
                                                odd[i]);
      }
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < 2 * kRows; ++i) {
    const auto sum = hn::ConvertTo(floats, hn::RearrangeToOddPlusEven(sums[i], odd[i]));
    hn::StoreU(hn::Mul(sum, hn::Set(floats, unit)), floats,
               out + i / 2 * out_stride + i % 2 * kLanes);
  }
}

void ShortProductsLanes(const ShortPanels& a, Index first, Index rows, const ShortPanels& b,
                        PanelRange range, float* out, Index out_stride) {
  // As many as leave the sums in registers.
  constexpr int kRows = kLanes >= 16 ? 8 : 4;
  const float unit = a.unit() * b.unit();
  const Index last = RoundUp(range.last, ShortPanels::kWidth);
  for (Index j = range.first; j < last; j += 2 * kLanes, out += 2 * kLanes) {
    Index row = 0;
    for (; row + kRows <= rows; row += kRows) {
      Tile<kRows>(a.From(first + row), b.From(j), b.pairs(), unit, out + row * out_stride,
                  out_stride);
    }
    for (; row < rows; ++row) {
      Tile<1>(a.From(first + row), b.From(j), b.pairs(), unit, out + row * out_stride, out_stride);
    }
  }
}

}  // namespace varibatch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace varibatch {

HWY_EXPORT(ShortProductsLanes);

// No vector is then longer than 2^15 or so, and no product overflows.
ShortPanels::ShortPanels(const Panels<float>& panels, float longest)
    : pairs_(CeilDiv(panels.depth(), 2)),
      unit_(longest / 32000),
      values_(panels.padded(), 2 * pairs_) {
  const float scale = 1 / unit_;
  for (Index first = 0; first < panels.count(); first += kWidth) {
    for (Index t = 0; t < panels.depth(); ++t) {
      const float* from = &panels.at(first, t);
      int16_t* to = &values_[Offset(first) + t / 2 * 2 * kWidth + t % 2];
#pragma omp simd
      for (Index i = 0; i < kWidth; ++i) {
        to[2 * i] = static_cast<int16_t>(from[i] * scale + std::copysign(0.5F, from[i]));
      }
    }
  }
}

void Products(const ShortPanels& a, Index first, Index rows, const ShortPanels& b, PanelRange range,
              float* out, Index out_stride) {
  HWY_DYNAMIC_DISPATCH(ShortProductsLanes)(a, first, rows, b, range, out, out_stride);
}

}  // namespace varibatch
#endif
