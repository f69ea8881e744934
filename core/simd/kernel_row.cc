#include "core/simd/kernel_row.h"

#include <numbers>

// clang-format off
#include "core/simd/targets.h"
#define HWY_TARGET_INCLUDE "core/simd/kernel_row.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace varibatch::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <int kDegree>
constexpr double PowerSeriesTerm() {
  if constexpr (kDegree == 0) {
    return 1;
  } else {
    return PowerSeriesTerm<kDegree - 1>() * std::numbers::ln2 / kDegree;
  }
}

// The Taylor series of 2^x, from term kFirst to term kLast, by Horner's rule.
template <int kFirst, int kLast, typename D>
HWY_INLINE hn::Vec<D> PowerSeries(D d, hn::Vec<D> x) {
  const auto term = hn::Set(d, static_cast<hn::TFromD<D>>(PowerSeriesTerm<kFirst>()));
  if constexpr (kFirst == kLast) {
    return term;
  } else {
    return hn::MulAdd(PowerSeries<kFirst + 1, kLast>(d, x), x, term);
  }
}

// 2^x for x <= 0. Our own, so that its bits never depend on a library's version. Results too small
// to matter become zero, because subnormal numbers would slow all that follows.
template <typename D>
HWY_INLINE hn::Vec<D> Exp2(D d, hn::Vec<D> x) {
  using T = hn::TFromD<D>;
  constexpr bool kSingle = sizeof(T) == sizeof(float);
  const hn::RebindToUnsigned<D> bits;
  // Adding this leaves the nearest integer in the low bits of the sum.
  const auto rounder = hn::Set(d, static_cast<T>(kSingle ? 0x1.8p23 : 0x1.8p52));
  const auto shifted = hn::Add(x, rounder);
  const auto fraction = PowerSeries<0, kSingle ? 6 : 12>(d, hn::Sub(x, hn::Sub(shifted, rounder)));
  const auto exponent = hn::ShiftLeft<kSingle ? 23 : 52>(hn::BitCast(bits, shifted));
  return hn::IfThenElseZero(hn::Gt(x, hn::Set(d, kSingle ? -60 : -400)),
                            hn::BitCast(d, hn::Add(hn::BitCast(bits, fraction), exponent)));
}

template <typename T>
void Finish(const KernelForm& form, const KernelRowOperands<T>& with, T* HWY_RESTRICT row) {
  const hn::ScalableTag<T> d;
  constexpr Index kLanes = hn::MaxLanes(d);
  const auto own_class = hn::Set(d, with.own_class);
  const auto same = hn::Set(d, static_cast<T>(form.same_class));
  const auto other = hn::Set(d, static_cast<T>(form.other_class));
  const auto half_norm = hn::Set(d, with.half_norm);
  const bool gaussian = form.gaussian;
  const auto gain = hn::Set(d, static_cast<T>(form.gain * (gaussian ? std::numbers::log2e : 1)));
  const T* half_norms = with.half_norms;
  const T* classes = with.classes;
  for (Index j = 0, size = with.size; j < size; j += kLanes) {
    const auto dot = hn::LoadU(d, row + j);
    const auto by_class = hn::IfThenElse(hn::Eq(hn::LoadU(d, classes + j), own_class), same, other);
    if (gaussian) {
      const auto closeness = hn::Sub(dot, hn::Add(half_norm, hn::LoadU(d, half_norms + j)));
      const auto value = Exp2(d, hn::Mul(hn::Min(closeness, hn::Zero(d)), gain));
      hn::StoreU(hn::Mul(value, by_class), d, row + j);
    } else {
      hn::StoreU(hn::MulAdd(dot, gain, by_class), d, row + j);
    }
  }
}

}  // namespace varibatch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace varibatch {

void FinishKernelRow(const KernelForm& form, const KernelRowOperands<float>& with, float* row) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Finish<float>)(form, with, row);
}

void FinishKernelRow(const KernelForm& form, const KernelRowOperands<double>& with, double* row) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Finish<double>)(form, with, row);
}

}  // namespace varibatch
#endif
