#include "core/simd/swaps.h"

#include <cstdint>

// clang-format off
#include "core/simd/targets.h"
#define HWY_TARGET_INCLUDE "core/simd/swaps.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace varibatch::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Ints = hn::ScalableTag<int32_t>;
using Shorts = hn::Rebind<int16_t, Ints>;
constexpr Index kLanes = hn::MaxLanes(Ints());

HWY_INLINE hn::Vec<Ints> Widened(const int16_t* values) {
  return hn::PromoteTo(Ints(), hn::LoadU(Shorts(), values));
}

void QuantizeLanes(const float* values, float scale, Index size, int16_t* kernel, int32_t* sums) {
  const Ints d;
  const hn::Rebind<float, Ints> floats;
  for (Index j = 0; j < size; j += kLanes) {
    const auto rounded =
        hn::NearestInt(hn::Mul(hn::LoadU(floats, values + j), hn::Set(floats, scale)));
    hn::StoreU(hn::DemoteTo(Shorts(), rounded), Shorts(), kernel + j);
    hn::StoreU(hn::Add(hn::LoadU(d, sums + j), rounded), d, sums + j);
  }
}

Index BestSwapLanes(const SwapSearch& search) {
  constexpr Index kStep = 32;
  const Ints d;
  const SwapSearch s = search;
  Index best = -1;
  int32_t best_change = 0;
  // Looking up each row's batch is slow, so the least move stands in until a row looks promising.
  auto bound = hn::Set(d, -s.least_move);
  for (Index first = 0; first < s.size; first += kStep) {
    uint64_t promising = 0;
#pragma GCC unroll 8
    for (Index j = 0; j < kStep; j += kLanes) {
      const Index b = first + j;
      const auto change = hn::Sub(hn::Sub(hn::LoadU(d, s.pull + b), hn::LoadU(d, s.stay + b)),
                                  hn::ShiftLeft<1>(Widened(s.kernel + b)));
      promising |= hn::BitsFromMask(d, hn::Lt(change, bound)) << j;
    }
    for (; promising != 0; promising &= promising - 1) {
      const Index b = first + static_cast<Index>(hwy::Num0BitsBelowLS1Bit_Nonzero64(promising));
      const int32_t change = s.move[s.batch[b]] + s.pull[b] - s.stay[b] - 2 * s.kernel[b];
      if (change >= best_change) continue;
      best = b;
      best_change = change;
      bound = hn::Set(d, change - s.least_move);
    }
  }
  return best;
}

void ApplySwapLanes(const SwapUpdate& update) {
  const Ints d;
  const SwapUpdate u = update;
  for (Index j = 0; j < u.size; j += kLanes) {
    const auto change = hn::Sub(Widened(u.kernel_b + j), Widened(u.kernel_a + j));
    hn::StoreU(hn::Add(hn::LoadU(d, u.pull_a + j), change), d, u.pull_a + j);
    hn::StoreU(hn::Sub(hn::LoadU(d, u.pull_b + j), change), d, u.pull_b + j);
    const auto batch = hn::LoadU(d, u.batch + j);
    const auto own = hn::Sub(hn::IfThenElseZero(hn::Eq(batch, hn::Set(d, u.batch_a)), change),
                             hn::IfThenElseZero(hn::Eq(batch, hn::Set(d, u.batch_b)), change));
    hn::StoreU(hn::Add(hn::LoadU(d, u.stay + j), own), d, u.stay + j);
  }
}

}  // namespace varibatch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace varibatch {

HWY_EXPORT(QuantizeLanes);
HWY_EXPORT(BestSwapLanes);
HWY_EXPORT(ApplySwapLanes);

void QuantizeKernelRow(const float* values, float scale, Index size, int16_t* kernel,
                       int32_t* sums) {
  HWY_DYNAMIC_DISPATCH(QuantizeLanes)(values, scale, size, kernel, sums);
}

Index BestSwap(const SwapSearch& search) { return HWY_DYNAMIC_DISPATCH(BestSwapLanes)(search); }

void ApplySwap(const SwapUpdate& update) { HWY_DYNAMIC_DISPATCH(ApplySwapLanes)(update); }

}  // namespace varibatch
#endif
