#include "core/simd/arg_max.h"

#include <cstdint>
#include <limits>

// clang-format off
#include "core/simd/targets.h"
#define HWY_TARGET_INCLUDE "core/simd/arg_max.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace varibatch::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

Index ArgMaxLanes(const float* offsets, float factor, const float* values, Index size) {
  const hn::ScalableTag<float> d;
  constexpr Index kLanes = hn::MaxLanes(d);
  const auto scale = hn::Set(d, factor);
  auto best = hn::Set(d, -std::numeric_limits<float>::infinity());
  for (Index j = 0; j < size; j += kLanes) {
    best = hn::Max(best, hn::MulAdd(scale, hn::LoadU(d, values + j), hn::LoadU(d, offsets + j)));
  }
  best = hn::MaxOfLanes(d, best);
  for (Index j = 0; j < size; j += kLanes) {
    const auto score = hn::MulAdd(scale, hn::LoadU(d, values + j), hn::LoadU(d, offsets + j));
    if (const Index lane = hn::FindFirstTrue(d, hn::Eq(score, best)); lane >= 0) return j + lane;
  }
  return 0;
}

}  // namespace varibatch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace varibatch {

HWY_EXPORT(ArgMaxLanes);

Index ArgMax(const float* offsets, float factor, const float* values, Index size) {
  return HWY_DYNAMIC_DISPATCH(ArgMaxLanes)(offsets, factor, values, size);
}

}  // namespace varibatch
#endif
