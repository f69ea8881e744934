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

using Floats = hn::ScalableTag<float>;
constexpr Index kLanes = hn::MaxLanes(Floats());

template <Index kColumns>
HWY_INLINE void ReflectStrip(const float* v, float factor, Index rows, Index width, float* strip) {
  const Floats d;
  hn::Vec<Floats> sums[kColumns / kLanes];
#pragma GCC unroll 8
  for (auto& sum : sums) sum = hn::Zero(d);
  for (Index row = 0; row < rows; ++row) {
    const auto weight = hn::Set(d, v[row]);
#pragma GCC unroll 8
    for (Index j = 0; j < kColumns / kLanes; ++j) {
      sums[j] = hn::MulAdd(weight, hn::LoadU(d, strip + row * width + j * kLanes), sums[j]);
    }
  }
  for (Index row = 0; row < rows; ++row) {
    const auto weight = hn::Set(d, v[row] * factor);
#pragma GCC unroll 8
    for (Index j = 0; j < kColumns / kLanes; ++j) {
      float* at = strip + row * width + j * kLanes;
      hn::StoreU(hn::NegMulAdd(weight, sums[j], hn::LoadU(d, at)), d, at);
    }
  }
}

void ReflectLanes(const float* v, float factor, Index rows, Index width, float* matrix) {
  Index first = 0;
  for (; first + 64 <= width; first += 64) ReflectStrip<64>(v, factor, rows, width, matrix + first);
  if (first < width) ReflectStrip<32>(v, factor, rows, width, matrix + first);
}

void ColumnSquaresLanes(const float* matrix, Index rows, Index stride, float* squares) {
  const Floats d;
  hn::Vec<Floats> sums[32 / kLanes];
#pragma GCC unroll 8
  for (auto& sum : sums) sum = hn::Zero(d);
  for (Index row = 0; row < rows; ++row) {
#pragma GCC unroll 8
    for (Index j = 0; j < 32 / kLanes; ++j) {
      const auto value = hn::LoadU(d, matrix + row * stride + j * kLanes);
      sums[j] = hn::MulAdd(value, value, sums[j]);
    }
  }
  for (Index j = 0; j < 32 / kLanes; ++j) hn::StoreU(sums[j], d, squares + j * kLanes);
}

}  // namespace varibatch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace varibatch {

HWY_EXPORT(ReflectLanes);
HWY_EXPORT(ColumnSquaresLanes);

void Reflect(const float* v, float factor, Index rows, Index width, float* matrix) {
  HWY_DYNAMIC_DISPATCH(ReflectLanes)(v, factor, rows, width, matrix);
}

void ColumnSquares(const float* matrix, Index rows, Index stride, float* squares) {
  HWY_DYNAMIC_DISPATCH(ColumnSquaresLanes)(matrix, rows, stride, squares);
}

}  // namespace varibatch
#endif
