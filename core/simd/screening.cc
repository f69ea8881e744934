#include "core/simd/screening.h"

#include <cstdint>

// clang-format off
#include "core/simd/targets.h"
#define HWY_TARGET_INCLUDE "core/simd/screening.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace varibatch::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

Screening ScreenLanes(const float* dots, RowBounds<float> row, RowBounds<const float*> others,
                      ConflictLimits limits) {
  // Far above the rounding error of a distance that is computed from dot products.
  constexpr float kRoundingMargin = 1e-4F;
  const hn::ScalableTag<float> d;
  const auto two = hn::Set(d, 2);
  Screening result{0, 0};
  for (size_t j = 0; j < 32; j += hn::Lanes(d)) {
    const auto norms = hn::Add(hn::Set(d, row.norm), hn::LoadU(d, others.norm + j));
    const auto same = hn::Eq(hn::Set(d, row.row_class), hn::LoadU(d, others.row_class + j));
    const auto limit =
        hn::IfThenElse(same, hn::Set(d, limits.same_class), hn::Set(d, limits.other_class));
    const auto excess = hn::Sub(hn::NegMulAdd(two, hn::LoadU(d, dots + j), norms), limit);
    const auto doubt = hn::MulAdd(hn::Set(d, 2 * row.tail), hn::LoadU(d, others.tail + j),
                                  hn::Mul(norms, hn::Set(d, kRoundingMargin)));
    result.conflicts |= hn::BitsFromMask(d, hn::Lt(excess, hn::Neg(doubt))) << j;
    result.possible |= hn::BitsFromMask(d, hn::Le(excess, doubt)) << j;
  }
  return result;
}

void MergeLanes(const uint64_t* from, Index words, uint64_t* to) {
  const hn::ScalableTag<uint64_t> d;
  constexpr Index kLanes = hn::MaxLanes(d);
  Index i = 0;
  for (; i + kLanes <= words; i += kLanes) {
    hn::StoreU(hn::Or(hn::LoadU(d, from + i), hn::LoadU(d, to + i)), d, to + i);
  }
  for (; i < words; ++i) to[i] |= from[i];
}

}  // namespace varibatch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace varibatch {

HWY_EXPORT(ScreenLanes);
HWY_EXPORT(MergeLanes);

Screening ScreenPairs(const float* dots, RowBounds<float> row, RowBounds<const float*> others,
                      ConflictLimits limits) {
  return HWY_DYNAMIC_DISPATCH(ScreenLanes)(dots, row, others, limits);
}

void MergeBits(const uint64_t* from, Index words, uint64_t* to) {
  HWY_DYNAMIC_DISPATCH(MergeLanes)(from, words, to);
}

}  // namespace varibatch
#endif
