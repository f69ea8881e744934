#include "core/simd/swaps.h"

#include <algorithm>
#include <cstdint>

// clang-format off
#include "core/simd/targets.h"
#define HWY_TARGET_INCLUDE "core/simd/swaps.cc"
#include <hwy/foreach_target.h>
#include <hwy/cache_control.h>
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

void AddLanes(const int16_t* kernel, Index size, int32_t* sums) {
  const Ints d;
  for (Index j = 0; j < size; j += kLanes) {
    hn::StoreU(hn::Add(hn::LoadU(d, sums + j), Widened(kernel + j)), d, sums + j);
  }
}

// Three perfect shuffles transpose 8 by 8 values, into a tile of 32 columns.
HWY_INLINE void Transpose(const int16_t* from, Index stride, int16_t* to) {
  const hn::FixedTag<int16_t, 8> d;
  hn::Vec<decltype(d)> rows[8];
  hn::Vec<decltype(d)> shuffled[8];
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) rows[i] = hn::LoadU(d, from + i * stride);
#pragma GCC unroll 3
  for (int round = 0; round < 3; ++round) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      shuffled[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + 4]);
      shuffled[2 * i + 1] = hn::InterleaveUpper(d, rows[i], rows[i + 4]);
    }
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) rows[i] = shuffled[i];
  }
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) hn::StoreU(rows[i], d, to + i * 32);
}

// Through a tile, so that each cache line of the matrix is visited once.
void MirrorLanes(Index first, Index stride, int16_t* kernel) {
  HWY_ALIGN int16_t tile[32 * 32];
  for (Index top = 0; top < first; top += 32) {
    const int16_t* from = kernel + top * stride + first;
    for (Index i = 32; i < 64; ++i) __builtin_prefetch(from + i * stride);
    for (Index i = 0; i < 32; i += 8) {
      for (Index j = 0; j < 32; j += 8) Transpose(from + i * stride + j, stride, tile + j * 32 + i);
    }
    for (Index i = 0; i < 32; ++i) {
      hwy::CopyBytes<32 * sizeof(int16_t)>(tile + i * 32, kernel + (first + i) * stride + top);
    }
  }
}

HWY_INLINE hn::Vec<Ints> Widened(const uint8_t* values) {
  return hn::PromoteTo(Ints(), hn::LoadU(hn::Rebind<uint8_t, Ints>(), values));
}

// table[indices], by shuffles, which are several times as fast as a gather.
HWY_INLINE hn::Vec<Ints> LookUp(const int32_t* table, Index size, hn::Vec<Ints> indices) {
  const Ints d;
  const auto within = hn::IndicesFromVec(d, hn::And(indices, hn::Set(d, 2 * kLanes - 1)));
  auto found =
      hn::TwoTablesLookupLanes(d, hn::LoadU(d, table), hn::LoadU(d, table + kLanes), within);
  for (int32_t first = 2 * kLanes; first < size; first += 2 * kLanes) {
    found = hn::IfThenElse(hn::Lt(indices, hn::Set(d, first)), found,
                           hn::TwoTablesLookupLanes(d, hn::LoadU(d, table + first),
                                                    hn::LoadU(d, table + first + kLanes), within));
  }
  return found;
}

HWY_INLINE Index Search(const SwapSearch s, Index batch_count) {
  constexpr Index kVectors = 32 / kLanes;
  // Narrow vectors make a look-up cost more than a test of whether the best move could win here.
  constexpr bool kSkipsBlocks = kLanes < 16;
  const Ints d;
  const auto least_move = hn::Set(d, *std::min_element(s.move, s.move + s.batch_count));
  auto least = hn::Zero(d);
  auto best = hn::Set(d, -1);
  auto bound = hn::Neg(least_move);
  for (Index first = 0; first < s.size; first += 32) {
    // The next search reads the next kernel row.
    hwy::Prefetch(s.kernel + s.size + first);
    hn::Vec<Ints> rests[kVectors];
    auto lowest = hn::Set(d, INT32_MAX);
#pragma GCC unroll 8
    for (Index v = 0; v < kVectors; ++v) {
      const Index b = first + v * kLanes;
      rests[v] = hn::Sub(hn::Sub(hn::LoadU(d, s.pull + b), hn::LoadU(d, s.stay + b)),
                         hn::ShiftLeft<1>(Widened(s.kernel + b)));
      lowest = hn::Min(lowest, rests[v]);
    }
    if (kSkipsBlocks && hn::AllFalse(d, hn::Lt(lowest, bound))) continue;
#pragma GCC unroll 8
    for (Index v = 0; v < kVectors; ++v) {
      const Index b = first + v * kLanes;
      const auto change = hn::Add(LookUp(s.move, batch_count, Widened(s.batch + b)), rests[v]);
      best = hn::IfThenElse(hn::Lt(change, least), hn::Iota(d, b), best);
      least = hn::Min(least, change);
    }
    bound = hn::Sub(hn::MinOfLanes(d, least), least_move);
  }
  return hn::ReduceMin(
      d, hn::IfThenElse(hn::Eq(least, hn::MinOfLanes(d, least)), best, hn::Set(d, INT32_MAX)));
}

Index BestSwapLanes(const SwapSearch& search) {
  // With a constant size, the usual table stays in registers.
  return search.batch_count <= 32 ? Search(search, 32) : Search(search, search.batch_count);
}

void ApplySwapLanes(const SwapUpdate& update) {
  const Ints d;
  const SwapUpdate u = update;
  for (Index j = 0; j < u.size; j += kLanes) {
    const auto change = hn::Sub(Widened(u.kernel_b + j), Widened(u.kernel_a + j));
    hn::StoreU(hn::Add(hn::LoadU(d, u.pull_a + j), change), d, u.pull_a + j);
    hn::StoreU(hn::Sub(hn::LoadU(d, u.pull_b + j), change), d, u.pull_b + j);
    const auto batch = Widened(u.batch + j);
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
HWY_EXPORT(AddLanes);
HWY_EXPORT(MirrorLanes);
HWY_EXPORT(BestSwapLanes);
HWY_EXPORT(ApplySwapLanes);

void QuantizeKernelRow(const float* values, float scale, Index size, int16_t* kernel,
                       int32_t* sums) {
  HWY_DYNAMIC_DISPATCH(QuantizeLanes)(values, scale, size, kernel, sums);
}

void AddKernelRow(const int16_t* kernel, Index size, int32_t* sums) {
  HWY_DYNAMIC_DISPATCH(AddLanes)(kernel, size, sums);
}

void MirrorKernelRows(Index first, Index stride, int16_t* kernel) {
  HWY_DYNAMIC_DISPATCH(MirrorLanes)(first, stride, kernel);
}

Index BestSwap(const SwapSearch& search) { return HWY_DYNAMIC_DISPATCH(BestSwapLanes)(search); }

void ApplySwap(const SwapUpdate& update) { HWY_DYNAMIC_DISPATCH(ApplySwapLanes)(update); }

}  // namespace varibatch
#endif
