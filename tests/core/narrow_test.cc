#include "core/simd/narrow.h"

#include <gtest/gtest.h>

#include <bit>
#include <map>
#include <numeric>

#include "core/kernel/sketch.h"
#include "core/simd/vectors.h"
#include "tests/core/fixtures.h"
#include "tests/core/simd_targets.h"

namespace varibatch {
namespace {

float Float16ByDefinition(uint32_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<float>(bits & 1023);
  float size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 != 0 ? -size : size;
}

TEST(WidenHalves, GivesEveryValueExactlyOnEveryTarget) {
  std::vector<uint16_t> halves(65535);
  std::iota(halves.begin(), halves.end(), 0);
  std::vector<float> floats(halves.size());
  for (const int64_t targets : SimdTargets()) {
    hwy::SetSupportedTargetsForTest(targets);
    for (const HalfFormat format : {HalfFormat::kFloat16, HalfFormat::kBrainFloat16}) {
      WidenHalves(halves.data(), format, std::ssize(halves), floats.data());
      for (const uint32_t bits : halves) {
        const float expected = format == HalfFormat::kFloat16 ? Float16ByDefinition(bits)
                                                              : std::bit_cast<float>(bits << 16);
        ASSERT_TRUE(std::isnan(expected) ? std::isnan(floats[bits]) : floats[bits] == expected)
            << bits;
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(PackedSketch, KeepsNearlyAllOfTheVarianceAndIsTheSameOnEveryTarget) {
  constexpr Index kRows = 2000;
  for (const Index columns : {20, 64, 100}) {
    std::map<std::string_view, std::vector<float>> by_arithmetic;
    for (const int64_t targets : SimdTargets()) {
      hwy::SetSupportedTargetsForTest(targets);
      Workshop shop;
      // Not centred, so that the grid has to be.
      const Embedding embedding(Clusters(kRows, columns), false, true, shop.computation);
      const auto exact = Sketch::Of(embedding, shop.computation);
      const auto packed = Sketch::Of(embedding, shop.computation, Sketch::Form::kPacked);
      const Index size = exact->dimensions();
      std::array<Sketch::Room, 2> rooms{};
      std::vector<float> all;
      double error = 0;
      double spread = 0;
      for (Index row = 0; row < kRows; ++row) {
        const float* values = packed->Row(row, rooms[0]);
        all.insert(all.end(), values, values + size);
        error += SquaredDistance(values, exact->Row(row, rooms[1]), size);
        spread +=
            SquaredDistance(exact->Row(row, rooms[0]), exact->Row(row / 2, rooms[1]), size) / 2;
        ASSERT_NEAR(packed->LengthsOf(row).tail, exact->LengthsOf(row).tail, 0.01);
      }
      EXPECT_GT(error, 0);
      EXPECT_LT(error / spread, columns <= 32 ? 1e-4 : 1e-2) << columns;
      EXPECT_EQ(all, by_arithmetic.try_emplace(ArithmeticName(), all).first->second);
    }
    hwy::SetSupportedTargetsForTest(0);
  }
}

}  // namespace
}  // namespace varibatch
