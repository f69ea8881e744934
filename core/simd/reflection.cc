#include "core/simd/reflection.h"

#include <algorithm>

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

// A sum for each of some adjacent columns, held in registers.
template <Index kColumns>
struct ColumnSums {
  static constexpr Index kVectors = kColumns / kLanes;

  // Adds up term(sum so far, row, which vector) over the rows.
  template <typename Term>
  HWY_INLINE ColumnSums(Index rows, const Term& term) {
#pragma GCC unroll 8
    for (auto& sum : sums) sum = hn::Zero(Floats());
    for (Index row = 0; row < rows; ++row) {
#pragma GCC unroll 8
      for (Index j = 0; j < kVectors; ++j) sums[j] = term(sums[j], row, j);
    }
  }

  HWY_INLINE void Store(float* out) const {
#pragma GCC unroll 8
    for (Index j = 0; j < kVectors; ++j) hn::StoreU(sums[j], Floats(), out + j * kLanes);
  }

  hn::Vec<Floats> sums[kVectors];
};

// v^T strip.
template <Index kColumns>
HWY_INLINE ColumnSums<kColumns> Project(const float* v, Index rows, Index stride,
                                        const float* strip) {
  return {rows, [&](auto sum, Index row, Index j) HWY_ATTR {
            const auto value = hn::LoadU(Floats(), strip + row * stride + j * kLanes);
            return hn::MulAdd(hn::Set(Floats(), v[row]), value, sum);
          }};
}

// Finishes a reflection whose Project() is known, and sums term(sum, row, new value) as it goes.
template <Index kColumns, typename Term>
HWY_INLINE ColumnSums<kColumns> Finish(Reflection reflection, ColumnSums<kColumns> along,
                                       Index stride, float* strip, const Term& term) {
  const Floats d;
#pragma GCC unroll 8
  for (auto& sum : along.sums) sum = hn::Mul(sum, hn::Set(d, reflection.factor));
  const float* HWY_RESTRICT v = reflection.v;
  return {reflection.rows - 1, [&](auto sum, Index row, Index j) HWY_ATTR {
            float* at = strip + row * stride + j * kLanes;
            const auto value = hn::NegMulAdd(hn::Set(d, v[row]), along.sums[j], hn::LoadU(d, at));
            hn::StoreU(value, d, at);
            return term(sum, row, value);
          }};
}

// The strip stays in the first-level cache, and each reflection takes one pass over it.
template <Index kColumns>
HWY_INLINE void ReflectStrip(std::span<const Reflection> reflections, Index stride, float* strip) {
  auto along = Project<kColumns>(reflections[0].v, reflections[0].rows, stride, strip);
  for (size_t i = 0; i < reflections.size(); ++i) {
    const float* next = reflections[std::min(i + 1, reflections.size() - 1)].v;
    along = Finish(reflections[i], along, stride, strip,
                   [&](auto sum, Index row, auto value)
                       HWY_ATTR { return hn::MulAdd(hn::Set(Floats(), next[row]), value, sum); });
  }
}

void ReflectInTurnLanes(std::span<const Reflection> reflections, Index columns, Index stride,
                        float* matrix) {
  constexpr Index kWide = std::max<Index>(32, 4 * kLanes);
  Index first = 0;
  for (; first + kWide <= columns; first += kWide) {
    ReflectStrip<kWide>(reflections, stride, matrix + first);
  }
  if (first < columns) ReflectStrip<32>(reflections, stride, matrix + first);
}

void ReflectAndMeasureLanes(const Reflection& reflection, float* matrix, float* squares) {
  const auto along = Project<32>(reflection.v, reflection.rows, 32, matrix);
  Finish(reflection, along, 32, matrix, [](auto sum, Index, auto value) HWY_ATTR {
    return hn::MulAdd(value, value, sum);
  }).Store(squares);
}

void ColumnSquaresLanes(const float* matrix, Index rows, float* squares) {
  ColumnSums<32>(rows, [&](auto sum, Index row, Index j) HWY_ATTR {
    const auto value = hn::LoadU(Floats(), matrix + row * 32 + j * kLanes);
    return hn::MulAdd(value, value, sum);
  }).Store(squares);
}

}  // namespace varibatch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace varibatch {

HWY_EXPORT(ReflectInTurnLanes);
HWY_EXPORT(ReflectAndMeasureLanes);
HWY_EXPORT(ColumnSquaresLanes);

void ReflectInTurn(std::span<const Reflection> reflections, Index columns, Index stride,
                   float* matrix) {
  if (reflections.empty()) return;
  HWY_DYNAMIC_DISPATCH(ReflectInTurnLanes)(reflections, columns, stride, matrix);
}

void ReflectAndMeasure(const Reflection& reflection, float* matrix, float* squares) {
  HWY_DYNAMIC_DISPATCH(ReflectAndMeasureLanes)(reflection, matrix, squares);
}

void ColumnSquares(const float* matrix, Index rows, float* squares) {
  HWY_DYNAMIC_DISPATCH(ColumnSquaresLanes)(matrix, rows, squares);
}

}  // namespace varibatch
#endif
