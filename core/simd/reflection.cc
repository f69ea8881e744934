#include "core/simd/reflection.h"

#include <cstdint>

// clang-format off
#include "core/simd/targets.h"
#define HWY_TARGET_INCLUDE "core/simd/reflection.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace varibatch::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

void SubtractLanes(const float* weights, Index count, const float* direction,
                   Panels<float>& basis) {
  const hn::ScalableTag<float> d;
  constexpr Index kLanes = hn::MaxLanes(d);
  constexpr Index kWidth = Panels<float>::kWidth;
  const Index depth = basis.depth();
  for (Index first = 0; first < count; first += kWidth) {
    hn::Vec<decltype(d)> scales[kWidth / kLanes];
#pragma GCC unroll 8
    for (Index v = 0; v < kWidth / kLanes; ++v)
      scales[v] = hn::LoadU(d, weights + first + v * kLanes);
    float* values = &basis.at(first, 0);
    for (Index t = 0; t < depth; ++t, values += kWidth) {
      const auto along = hn::Set(d, direction[t]);
#pragma GCC unroll 8
      for (Index v = 0; v < kWidth / kLanes; ++v) {
        hn::Store(hn::NegMulAdd(scales[v], along, hn::Load(d, values + v * kLanes)), d,
                  values + v * kLanes);
      }
    }
  }
}

}  // namespace varibatch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace varibatch {

HWY_EXPORT(SubtractLanes);

void SubtractOuterProduct(const float* weights, Index count, const float* direction,
                          Panels<float>& basis) {
  HWY_DYNAMIC_DISPATCH(SubtractLanes)(weights, count, direction, basis);
}

}  // namespace varibatch
#endif
