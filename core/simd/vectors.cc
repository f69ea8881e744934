#include "core/simd/vectors.h"

#include <algorithm>

// clang-format off
#include "core/simd/targets.h"
#define HWY_TARGET_INCLUDE "core/simd/vectors.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace varibatch::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
constexpr Index kLanes = hn::MaxLanes(Floats());

bool FusesMultiplyAdd() { return HWY_NATIVE_FMA != 0; }

void StandardizeLanes(const float* x, float gain, const float* shift, float scale, Index size,
                      float* out) {
  const Floats d;
  Index i = 0;
  for (; i + kLanes <= size; i += kLanes) {
    const auto centred =
        hn::Sub(hn::Mul(hn::LoadU(d, x + i), hn::Set(d, gain)), hn::LoadU(d, shift + i));
    hn::StoreU(hn::Mul(centred, hn::Set(d, scale)), d, out + i);
  }
  for (; i < size; ++i) out[i] = (x[i] * gain - shift[i]) * scale;
}

// Sums in 32 interleaved parts and folds them in halves, whatever the vector width.
template <bool kOfDifference>
float SumProducts(const float* a, const float* b, Index size) {
  constexpr Index kParts = 32;
  constexpr Index kVectors = kParts / kLanes;
  const Floats d;
  hn::Vec<Floats> sums[kVectors];
#pragma GCC unroll 8
  for (auto& sum : sums) sum = hn::Zero(d);
  Index i = 0;
  for (; i < size; i += kParts) {
    const bool whole = i + kParts <= size;
#pragma GCC unroll 8
    for (Index v = 0; v < kVectors; ++v) {
      const Index at = i + v * kLanes;
      if (!whole && at >= size) break;
      auto x = whole ? hn::LoadU(d, a + at) : hn::LoadN(d, a + at, size - at);
      auto y = whole ? hn::LoadU(d, b + at) : hn::LoadN(d, b + at, size - at);
      if (kOfDifference) x = y = hn::Sub(x, y);
      sums[v] = hn::MulAdd(x, y, sums[v]);
    }
  }
  HWY_ALIGN float parts[kParts];
#pragma GCC unroll 8
  for (Index v = 0; v < kVectors; ++v) hn::Store(sums[v], d, parts + v * kLanes);
  const hn::FixedTag<float, 4> quad;
  const auto folded = [&](Index at) HWY_ATTR {
    return hn::Add(hn::Add(hn::Load(quad, parts + at), hn::Load(quad, parts + at + 16)),
                   hn::Add(hn::Load(quad, parts + at + 8), hn::Load(quad, parts + at + 24)));
  };
  hn::Store(hn::Add(folded(0), folded(4)), quad, parts);
  return (parts[0] + parts[2]) + (parts[1] + parts[3]);
}

void AddScaledLanes(const float* x, float factor, Index size, float* y) {
  const Floats d;
  const auto f = hn::Set(d, factor);
  Index i = 0;
  for (; i + kLanes <= size; i += kLanes) {
    hn::StoreU(hn::MulAdd(hn::LoadU(d, x + i), f, hn::LoadU(d, y + i)), d, y + i);
  }
  if (const Index rest = size - i; rest > 0) {
    hn::StoreN(hn::MulAdd(hn::LoadN(d, x + i, rest), f, hn::LoadN(d, y + i, rest)), d, y + i, rest);
  }
}

}  // namespace varibatch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace varibatch {

HWY_EXPORT(FusesMultiplyAdd);
HWY_EXPORT(StandardizeLanes);
HWY_EXPORT(AddScaledLanes);

std::string_view ArithmeticName() {
  // Eigen's sums follow the baseline instruction set, hence the architecture.
  if (HWY_ARCH_X86 == 0) return "arm64";
  return HWY_DYNAMIC_DISPATCH(FusesMultiplyAdd)() ? "x86-64-fma" : "x86-64";
}

void Standardize(const float* x, float gain, const float* shift, float scale, Index size,
                 float* out) {
  HWY_DYNAMIC_DISPATCH(StandardizeLanes)(x, gain, shift, scale, size, out);
}

float Dot(const float* a, const float* b, Index size) {
  HWY_EXPORT_T(Table, SumProducts<false>);
  return HWY_DYNAMIC_DISPATCH_T(Table)(a, b, size);
}

float SquaredDistance(const float* a, const float* b, Index size) {
  HWY_EXPORT_T(Table, SumProducts<true>);
  return HWY_DYNAMIC_DISPATCH_T(Table)(a, b, size);
}

void AddScaled(const float* x, float factor, Index size, float* y) {
  HWY_DYNAMIC_DISPATCH(AddScaledLanes)(x, factor, size, y);
}

}  // namespace varibatch
#endif
