#include "core/simd/dart_codes.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

// clang-format off
#define VARIBATCH_MULTIPLIES_INTEGERS
#include "core/simd/targets.h"
#define HWY_TARGET_INCLUDE "core/simd/dart_codes.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace varibatch::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Ints = hn::ScalableTag<int32_t>;
using Floats = hn::Rebind<float, Ints>;
constexpr Index kLanes = hn::MaxLanes(Ints());

// As a share of the two squared lengths. Rounding 64 coordinates to 1 in 32,000 of a row's length
// moves a squared distance by at most 2.6e-4 of them, and float arithmetic by far less than the
// rest.
constexpr float kMargin = 4e-4F;
// Covers rows so short that their squares vanish.
constexpr float kLeastDoubt = 1e-25F;

HWY_INLINE hn::Vec<Ints> AddByteProducts(const uint8_t* a, const uint8_t* b, hn::Vec<Ints> sum) {
  const hn::Repartition<uint8_t, Ints> bytes;
  // No value is above 127, so they can be taken as signed, and two products fit 16 bits.
  const auto as_signed = hn::BitCast(hn::Repartition<int8_t, Ints>(), hn::Load(bytes, b));
#if HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3_DL
  const hn::Repartition<int16_t, Ints> shorts;
  const auto pairs = hn::SatWidenMulPairwiseAdd(shorts, hn::Load(bytes, a), as_signed);
  return hn::Add(sum, hn::WidenMulPairwiseAdd(Ints(), pairs, hn::Set(shorts, 1)));
#else
  return hn::SumOfMulQuadAccumulate(Ints(), hn::Load(bytes, a), as_signed, sum);
#endif
}

// Returns the rows that the dart conflicts with for certain.
HWY_INLINE uint32_t ScreenPanel(const DartTest& test, DartPanel& panel) {
  constexpr Index kVectors = DartPanel::kWidth / kLanes;
  // Eight sums keep the multipliers busy.
  constexpr Index kChains = HWY_MAX(1, 8 / kVectors);
  const Ints d;
  const Floats f;
  const hn::Repartition<int16_t, Ints> shorts;
  const DartCode& dart = test.dart;
  hn::Vec<Ints> sums[kChains * kVectors];
#pragma GCC unroll 8
  for (auto& sum : sums) sum = hn::Zero(d);
  for (Index first = 0; first < test.pairs; first += kChains) {
#pragma GCC unroll 8
    for (Index i = 0; i < kChains * kVectors; ++i) {
      const Index t = first + i / kVectors;
      int32_t pair = 0;
      hwy::CopyBytes<sizeof pair>(&dart.coordinates[2 * t], &pair);
      const int16_t* others =
          &panel.coordinates[2 * (t * DartPanel::kWidth + i % kVectors * kLanes)];
      auto odd = hn::Zero(d);
      const auto even = hn::ReorderWidenMulAccumulate(d, hn::BitCast(shorts, hn::Set(d, pair)),
                                                      hn::Load(shorts, others), sums[i], odd);
      sums[i] = hn::RearrangeToOddPlusEven(even, odd);
    }
  }
  uint32_t conflicts = 0;
  uint32_t doubts = 0;
#pragma GCC unroll 8
  for (Index v = 0; v < kVectors; ++v) {
    const Index j = v * kLanes;
#pragma GCC unroll 8
    for (Index chain = 1; chain < kChains; ++chain)
      sums[v] = hn::Add(sums[v], sums[chain * kVectors + v]);
    const auto norms = hn::Add(hn::Set(f, dart.norm), hn::Load(f, &panel.norms[j]));
    const auto limit =
        hn::IfThenElse(hn::Eq(hn::Set(f, test.row_class), hn::Load(f, &panel.classes[j])),
                       hn::Set(f, test.limits.same_class), hn::Set(f, test.limits.other_class));
    const auto dot = hn::Mul(hn::ConvertTo(f, sums[v]), hn::Load(f, &panel.units[j]));
    const auto excess = hn::Sub(hn::NegMulAdd(hn::Set(f, 2 * dart.unit), dot, norms), limit);
    const auto doubt = hn::MulAdd(hn::Set(f, 2 * dart.tail), hn::Load(f, &panel.tails[j]),
                                  hn::MulAdd(norms, hn::Set(f, kMargin), hn::Set(f, kLeastDoubt)));
    hn::Store(excess, f, &panel.excess[j]);
    conflicts |= hn::BitsFromMask(f, hn::Lt(excess, hn::Neg(doubt))) << j;
    doubts |= hn::BitsFromMask(f, hn::Le(excess, doubt)) << j;
  }
  panel.doubts = doubts;
  return conflicts;
}

// Settles what it can of a panel's doubts, several at a time. False at a certain conflict.
HWY_INLINE bool CompareRests(const DartTest& test, DartPanel& panel) {
  constexpr int kAtOnce = 4;
  const DartCode& dart = test.dart;
  for (uint32_t open = panel.doubts; open != 0;) {
    int lanes[kAtOnce];
    const uint8_t* rests[kAtOnce];
    hn::Vec<Ints> sums[kAtOnce];
#pragma GCC unroll 4
    for (int i = 0; i < kAtOnce; ++i, open &= open - 1) {
      lanes[i] = open != 0 || i == 0 ? std::countr_zero(open) : lanes[0];
      rests[i] = panel.codes[lanes[i]]->rest();
      sums[i] = hn::Zero(Ints());
    }
    for (Index t = 0; t < test.rest_bytes; t += 4 * kLanes) {
#pragma GCC unroll 4
      for (int i = 0; i < kAtOnce; ++i)
        sums[i] = AddByteProducts(dart.rest() + t, rests[i] + t, sums[i]);
    }
    bool conflicts = false;
#pragma GCC unroll 4
    for (int i = 0; i < kAtOnce; ++i) {
      const DartCode& other = *panel.codes[lanes[i]];
      const Index product = hn::ReduceSum(Ints(), sums[i]) -
                            64 * (Index{dart.rest_sum} + other.rest_sum + 64 * test.rest_bytes);
      const float excess = panel.excess[lanes[i]] -
                           2 * static_cast<float>(product) * dart.rest_unit * other.rest_unit;
      const float doubt =
          2 * (dart.rest_error * (other.tail + other.rest_error) + other.rest_error * dart.tail) +
          kMargin * (dart.norm + other.norm) + kLeastDoubt;
      conflicts |= excess < -doubt;
      panel.doubts &= ~(static_cast<uint32_t>(excess > doubt) << lanes[i]);
    }
    if (conflicts) return false;
  }
  return true;
}

bool MayFitLanes(const DartTest& test, DartPanel* panels, Index count) {
  const Index used = CeilDiv(count, DartPanel::kWidth);
  for (Index p = 0; p < used; ++p) {
    const uint32_t present =
        ~uint32_t{0} >> std::max<Index>(0, (p + 1) * DartPanel::kWidth - count);
    if ((ScreenPanel(test, panels[p]) & present) != 0) return false;
    panels[p].doubts &= present;
  }
  for (Index p = 0; p < used && test.rest_bytes > 0; ++p) {
    if (!CompareRests(test, panels[p])) return false;
  }
  return true;
}

void EncodeRestLanes(const float* row, const float* projected, Index size, Index padded,
                     DartCode& code) {
  const Floats f;
  const hn::Rebind<uint8_t, Ints> bytes;
  const auto rest = [&](Index t) HWY_ATTR {
    if (t + kLanes <= size) return hn::Sub(hn::LoadU(f, row + t), hn::LoadU(f, projected + t));
    if (t >= size) return hn::Zero(f);
    return hn::Sub(hn::LoadN(f, row + t, size - t), hn::LoadN(f, projected + t, size - t));
  };
  auto largest = hn::Set(f, 1e-20F);
  for (Index t = 0; t < size; t += kLanes) largest = hn::Max(largest, hn::Abs(rest(t)));
  code.rest_unit = hn::ReduceMax(f, largest) / 63;
  auto sum = hn::Zero(Ints());
  auto squares = hn::Zero(f);
  auto* out = reinterpret_cast<uint8_t*>(&code + 1);
  for (Index t = 0; t < padded; t += kLanes) {
    const auto exact = hn::Mul(rest(t), hn::Set(f, 1 / code.rest_unit));
    const auto level = hn::NearestInt(exact);
    const auto error = hn::Sub(exact, hn::ConvertTo(f, level));
    squares = hn::MulAdd(error, error, squares);
    sum = hn::Add(sum, level);
    hn::StoreU(hn::DemoteTo(bytes, hn::Add(level, hn::Set(Ints(), 64))), bytes, out + t);
  }
  code.rest_sum = hn::ReduceSum(Ints(), sum);
  code.rest_error = 1.01F * code.rest_unit * std::sqrt(hn::ReduceSum(f, squares));
}

}  // namespace varibatch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace varibatch {

HWY_EXPORT(MayFitLanes);
HWY_EXPORT(EncodeRestLanes);

void EncodeCoordinates(const float* coordinates, Index size, float norm, float tail,
                       DartCode& code) {
  code.unit = std::sqrt(std::max(norm, 1e-28F)) / 32000;
  code.norm = norm;
  code.tail = tail;
  const float scale = 1 / code.unit;
#pragma omp simd
  for (Index t = 0; t < size; ++t) {
    code.coordinates[t] =
        static_cast<int16_t>(coordinates[t] * scale + std::copysign(0.5F, coordinates[t]));
  }
}

void EncodeRest(const float* row, const float* projected, Index size, Index padded,
                DartCode& code) {
  HWY_DYNAMIC_DISPATCH(EncodeRestLanes)(row, projected, size, padded, code);
}

void DartPanel::Set(Index lane, const DartCode& code, float row_class) {
  for (Index t = 0; t < DartCode::kCoordinates; t += 2) {
    std::memcpy(&coordinates[t * kWidth + 2 * lane], &code.coordinates[t], 2 * sizeof(int16_t));
  }
  units[lane] = code.unit;
  norms[lane] = code.norm;
  tails[lane] = code.tail;
  classes[lane] = row_class;
  codes[lane] = &code;
}

bool MayFit(const DartTest& test, DartPanel* panels, Index count) {
  return HWY_DYNAMIC_DISPATCH(MayFitLanes)(test, panels, count);
}

}  // namespace varibatch
#endif
