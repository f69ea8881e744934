#include <gtest/gtest.h>

#include <atomic>
#include <numeric>
#include <thread>

#include "core/base/alias_table.h"
#include "core/base/memory_budget.h"
#include "core/simd/permutation.h"
#include "tests/core/fixtures.h"

namespace varibatch {
namespace {

TEST(Permutation, HoldsEveryValueOnce) {
  for (const Index size : {1, 2, 32, 33, 100, 4095, 4096, 70001}) {
    const Permutation permutation(size, Random(size));
    std::vector<Index> values(size);
    permutation.Fill(0, values);
    EXPECT_EQ(values[size / 2], permutation(size / 2));
    std::ranges::sort(values);
    EXPECT_TRUE(std::ranges::equal(values, Iota(size))) << size;
  }
}

TEST(Permutation, MakesEveryPairOfNeighboursEquallyLikely) {
  constexpr Index kSize = 37;
  constexpr Index kDraws = 200'000;
  std::vector<double> expected(kSize * kSize, 1.0 / kSize / (kSize - 1));
  for (Index i = 0; i < kSize; ++i) expected[i * kSize + i] = 0;
  std::vector<Index> counts(expected.size());
  std::vector<Index> rotations(expected.size());
  for (Index draw = 0; draw < kDraws; ++draw) {
    const Permutation permutation(kSize, Random(draw));
    ++counts[permutation(0) * kSize + permutation(1)];
    ++rotations[permutation(0) * kSize + (permutation(0) + 1) % kSize];
  }
  EXPECT_LT(WorstDeviation(counts, expected, kDraws), 5);
  EXPECT_GT(WorstDeviation(rotations, expected, kDraws), 5);
}

TEST(Permutation, SpreadsConsecutivePositionsOverALargeSize) {
  constexpr Index kDraws = 2000;
  constexpr Index kBins = 1000;
  for (const Index size : {Index{60'000}, Index{2'000'000'000}}) {
    std::vector<Index> gaps(kBins);
    std::vector<Index> values(101);
    for (Index draw = 0; draw < kDraws; ++draw) {
      Permutation(size, Random(draw)).Fill(size - 101, values);
      for (Index i = 0; i < 100; ++i)
        ++gaps[(values[i + 1] - values[i] + size) % size * kBins / size];
    }
    EXPECT_LT(WorstDeviation(gaps, std::vector(kBins, 1.0 / kBins), 100 * kDraws), 5) << size;
  }
}

TEST(AliasTable, ReachesRowsBeyondTheRangeOfFloat) {
  constexpr Index kRows = (Index{1} << 24) + 3;
  Buffer<double> weights(kRows);
  weights[0] = 1;
  weights[kRows - 2] = 3;
  Buffer<WideAliasSlot> slots(kRows);
  BuildAliasTable<WideAliasSlot>(weights, slots.data());
  Random random(0);
  Index high = 0;
  for (int draw = 0; draw < 10'000; ++draw) {
    const Index slot = random.Below(kRows);
    const Index row = slots[slot].Resolve(slot, random.Unit());
    ASSERT_TRUE(row == 0 || row == kRows - 2) << row;
    high += row == 0 ? 0 : 1;
  }
  EXPECT_NEAR(high, 7500, 200);
}

TEST(Buffer, IsRefusedBeforeItIsAllocated) {
  const Index used = MemoryBudget::Global().used();
  EXPECT_THROW(Buffer<float>(7'000'000, 7'000'000), Error);
  EXPECT_EQ(MemoryBudget::Global().used(), used);
}

struct Count {
  int value;
};

TEST(Computation, BuildsAStructureOnceForAllWhoAsk) {
  Workshop shop;
  std::atomic<int> builds = 0;
  {
    std::vector<std::jthread> askers(8);
    for (auto& asker : askers) {
      asker = std::jthread([&] {
        Computation computation(shop.cache, shop.helpers);
        const auto build = [&] {
          std::this_thread::sleep_for(std::chrono::milliseconds(20));
          return Count{++builds};
        };
        EXPECT_EQ(computation.Share({1}, build)->value, 1);
      });
    }
  }
  EXPECT_EQ(builds, 1);
}

TEST(Computation, TellsStructuresApartByTheirTypesAndTheirInputs) {
  struct Other : Count {};
  Workshop shop;
  int builds = 0;
  const auto share = [&](const Inputs& inputs) {
    return shop.computation.Share(inputs, [&] { return Count{++builds}; })->value;
  };
  const std::string a = "a";
  const std::vector<Inputs> unlike = {
      {1, 23}, {12, 3}, {Inputs(1, 23), 4},  {1, 23, 4},         {a, a}, {a + a},
      {0.1},   {0.1F},  {std::vector{1}, 2}, {std::vector{1, 2}}};
  for (int i = 0; i < 2 * std::ssize(unlike); ++i) {
    EXPECT_EQ(share(unlike[i % unlike.size()]), 1 + i % std::ssize(unlike));
  }
  EXPECT_EQ(shop.computation.Share(unlike[0], [] { return Other{{-1}}; })->value, -1);
}

TEST(Computation, StopsOnceItsCallerHasLeft) {
  Workshop shop;
  std::atomic<Index> done = 0;
  Computation computation(shop.cache, shop.helpers, [&] { return done >= 10; });
  EXPECT_THROW(computation.ParallelFor("counting", 1000, 1, [&](Index, Index) { ++done; }), Error);
  EXPECT_LE(done, 11);
}

TEST(StructureCache, EvictsOnlyWhatNobodyHolds) {
  Workshop shop;
  auto held = shop.computation.Share({1}, [] { return Count{1}; });
  EXPECT_FALSE(shop.cache.EvictOne());
  held.reset();
  EXPECT_TRUE(shop.cache.EvictOne());
  EXPECT_EQ(shop.computation.Share({1}, [] { return Count{2}; })->value, 2);
}

}  // namespace
}  // namespace varibatch
