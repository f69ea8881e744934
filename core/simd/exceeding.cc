#include "core/simd/exceeding.h"

// clang-format off
#include "core/simd/targets.h"
#define HWY_TARGET_INCLUDE "core/simd/exceeding.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace varibatch::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

Index ListExceedingLanes(const float* values, const float* floors, Index size, int32_t* places,
                         float* kept) {
  const hn::ScalableTag<float> d;
  const hn::RebindToSigned<decltype(d)> ints;
  constexpr Index kLanes = hn::MaxLanes(d);
  auto here = hn::Iota(ints, 0);
  Index count = 0;
  for (Index j = 0; j < size; j += kLanes, here = hn::Add(here, hn::Set(ints, kLanes))) {
    const auto value = hn::LoadU(d, values + j);
    const auto exceeds = hn::Gt(value, hn::LoadU(d, floors + j));
    hn::StoreU(hn::Compress(value, exceeds), d, kept + count);
    hn::StoreU(hn::Compress(here, hn::RebindMask(ints, exceeds)), ints, places + count);
    count += static_cast<Index>(hn::CountTrue(d, exceeds));
  }
  return count;
}

}  // namespace varibatch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace varibatch {

HWY_EXPORT(ListExceedingLanes);

Index ListExceeding(const float* values, const float* floors, Index size, int32_t* places,
                    float* kept) {
  return HWY_DYNAMIC_DISPATCH(ListExceedingLanes)(values, floors, size, places, kept);
}

}  // namespace varibatch
#endif
