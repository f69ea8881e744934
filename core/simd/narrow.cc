#include "core/simd/narrow.h"

#include <bit>
#include <cmath>

// clang-format off
#include "core/simd/targets.h"
#define HWY_TARGET_INCLUDE "core/simd/narrow.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace varibatch::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
constexpr Index kLanes = hn::MaxLanes(Floats());
constexpr float kLeadingLevels = 127;
constexpr float kTrailingLevels = 7;

template <typename Half>
HWY_INLINE void Widen(const uint16_t* halves, Index size, float* out) {
  const Floats d;
  const hn::Rebind<uint16_t, Floats> bits;
  const hn::Rebind<Half, Floats> narrow;
  Index i = 0;
  for (; i + kLanes <= size; i += kLanes) {
    hn::StoreU(hn::PromoteTo(d, hn::BitCast(narrow, hn::LoadU(bits, halves + i))), d, out + i);
  }
  const auto rest = hn::BitCast(narrow, hn::LoadN(bits, halves + i, size - i));
  hn::StoreN(hn::PromoteTo(d, rest), d, out + i, size - i);
}

void WidenLanes(const uint16_t* halves, HalfFormat format, Index size, float* out) {
  if (format == HalfFormat::kBrainFloat16) {
    Widen<hwy::bfloat16_t>(halves, size, out);
  } else if (HWY_TARGET <= HWY_AVX2 || HWY_ARCH_X86 == 0) {
    Widen<hwy::float16_t>(halves, size, out);
  } else {
    // Without the instruction, Highway takes infinity for a large number.
    for (Index i = 0; i < size; ++i) {
      out[i] = hwy::F32FromF16(hwy::BitCastScalar<hwy::float16_t>(halves[i]));
      if ((halves[i] & 0x7C00) == 0x7C00) out[i] *= (halves[i] & 0x3FF) == 0 ? INFINITY : NAN;
    }
  }
}

HWY_INLINE float FromBrain(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }
// EpochCache a positive number up.
HWY_INLINE uint16_t ToBrain(float value) { return (std::bit_cast<uint32_t>(value) + 0xFFFF) >> 16; }

PackedRow PackLanes(const float* coordinates, float tail, PackingGrid grid) {
  const Floats d;
  const hn::Rebind<int8_t, Floats> bytes;
  const auto standard = [&](Index t) HWY_ATTR {
    return hn::Div(hn::Sub(hn::LoadU(d, coordinates + t), hn::LoadU(d, grid.centres + t)),
                   hn::LoadU(d, grid.spreads + t));
  };
  auto farthest = hn::Set(d, 1e-20F);
  for (Index t = 0; t < PackedRow::kSize; t += kLanes) {
    farthest = hn::Max(farthest, hn::Abs(standard(t)));
  }
  PackedRow row{{}, {}, ToBrain(hn::ReduceMax(d, farthest)), ToBrain(tail)};
  const auto level = [&](Index t, float levels) HWY_ATTR {
    return hn::NearestInt(hn::Mul(standard(t), hn::Set(d, levels / FromBrain(row.reach))));
  };
  for (Index t = 0; t < 32; t += kLanes) {
    hn::StoreU(hn::DemoteTo(bytes, level(t, kLeadingLevels)), bytes, &row.leading[t]);
  }
  const hn::Rebind<uint8_t, Floats> pairs;
  for (Index t = 0; t < 16; t += kLanes) {
    const auto both =
        hn::Add(level(32 + t, kTrailingLevels), hn::ShiftLeft<4>(level(48 + t, kTrailingLevels)));
    const auto raised = hn::Add(both, hn::Set(hn::RebindToSigned<Floats>(), 0x88));
    hn::StoreU(hn::DemoteTo(pairs, raised), pairs, &row.trailing[t]);
  }
  return row;
}

float UnpackLanes(const PackedRow& row, PackingGrid grid, float* coordinates) {
  const Floats d;
  const hn::RebindToSigned<Floats> ints;
  const auto store = [&](auto level, Index t, float levels) HWY_ATTR {
    const auto standard =
        hn::Mul(hn::ConvertTo(d, level), hn::Set(d, FromBrain(row.reach) * (1 / levels)));
    hn::StoreU(hn::MulAdd(standard, hn::LoadU(d, grid.spreads + t), hn::LoadU(d, grid.centres + t)),
               d, coordinates + t);
  };
  for (Index t = 0; t < 32; t += kLanes) {
    store(hn::PromoteTo(ints, hn::LoadU(hn::Rebind<int8_t, Floats>(), &row.leading[t])), t,
          kLeadingLevels);
  }
  for (Index t = 0; t < 16; t += kLanes) {
    const auto both =
        hn::PromoteTo(ints, hn::LoadU(hn::Rebind<uint8_t, Floats>(), &row.trailing[t]));
    store(hn::Sub(hn::And(both, hn::Set(ints, 15)), hn::Set(ints, 8)), 32 + t, kTrailingLevels);
    store(hn::Sub(hn::ShiftRight<4>(both), hn::Set(ints, 8)), 48 + t, kTrailingLevels);
  }
  return FromBrain(row.tail);
}

}  // namespace varibatch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace varibatch {

HWY_EXPORT(WidenLanes);
HWY_EXPORT(PackLanes);
HWY_EXPORT(UnpackLanes);

void WidenHalves(const uint16_t* halves, HalfFormat format, Index size, float* out) {
  HWY_DYNAMIC_DISPATCH(WidenLanes)(halves, format, size, out);
}

PackedRow Pack(const float* coordinates, float tail, PackingGrid grid) {
  return HWY_DYNAMIC_DISPATCH(PackLanes)(coordinates, tail, grid);
}

float Unpack(const PackedRow& row, PackingGrid grid, float* coordinates) {
  return HWY_DYNAMIC_DISPATCH(UnpackLanes)(row, grid, coordinates);
}

}  // namespace varibatch
#endif
