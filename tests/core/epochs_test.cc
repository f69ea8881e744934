#include <gtest/gtest.h>

#include <numeric>
#include <set>

#include "core/epochs/balance/row_exchange.h"
#include "core/epochs/deal/plain_deal.h"
#include "core/estimate/systematic.h"
#include "tests/core/fixtures.h"

namespace varibatch {
namespace {

size_t Distinct(std::span<const Index> rows) { return std::set(rows.begin(), rows.end()).size(); }

TEST(Dealer, CoversEachEpochWithoutRepeatingARowInABatch) {
  for (Index rows = 1; rows <= 80; ++rows) {
    for (Index size = 1; size <= rows; ++size) {
      const Index length = CeilDiv(rows, size);
      Batches epoch({3 * length, 4 * length}, size);
      DealEpochs(Iota(rows), {rows, size}, Random(rows), epoch);
      ASSERT_EQ(Distinct(epoch.indices), rows) << size;
      for (Index step = epoch.steps.first; step < epoch.steps.last; ++step) {
        ASSERT_EQ(Distinct(epoch.Rows(step)), size) << rows;
      }
      Batches last({4 * length - 1, 4 * length + 1}, size);
      DealEpochs(Iota(rows), {rows, size}, Random(rows), last);
      ASSERT_TRUE(std::ranges::equal(last.Rows(4 * length - 1), epoch.Rows(4 * length - 1)));
    }
  }
}

TEST(Dealer, GivesEveryRowTheSameChanceAtEveryStep) {
  constexpr Index kRows = 23;
  constexpr Index kEpochs = 20'000;
  Batches batches({0, 4 * kEpochs}, 7);
  DealEpochs(Iota(kRows), {kRows, 7}, Random(0), batches);
  std::vector<Index> counts(4 * kRows);
  for (Index step = 0; step < batches.steps.last; ++step) {
    for (const Index row : batches.Rows(step)) ++counts[step % 4 * kRows + row];
  }
  EXPECT_LT(WorstDeviation(counts, std::vector(counts.size(), 7.0 / kRows), kEpochs), 4.5);
  // As if the repeats were always the same rows.
  EXPECT_GT(WorstDeviation(counts, std::vector(counts.size(), 0.25), kEpochs), 4.5);
}

TEST(Systematic, DrawsEachRowWithItsCappedProbability) {
  constexpr Index kDraws = 50'000;
  Workshop shop;
  const std::vector<double> weights{1e300, 1, 2, 0, 3, 4, 1e-200, 5, 5};
  TargetSpec spec{TargetKind::kCustom, std::nullopt, weights};
  const auto line =
      Systematic::Unordered(Target(Clusters(9, 2), spec, shop.computation), 4, shop.computation);
  std::vector<double> expected{1, 0.15, 0.3, 0, 0.45, 0.6, 0, 0.75, 0.75};
  const Buffer<double> marginals = line->Marginals(9);
  for (Index row = 0; row < 9; ++row) EXPECT_NEAR(marginals[row], expected[row], 1e-9);
  std::vector<Index> counts(9);
  std::vector<Index> rows(4);
  Random random(0);
  for (Index draw = 0; draw < kDraws; ++draw) {
    line->Draw(random, rows);
    ASSERT_EQ(Distinct(rows), 4);
    for (const Index row : rows) ++counts[row];
  }
  EXPECT_LT(WorstDeviation(counts, expected, kDraws), 4);
  std::swap(expected[4], expected[5]);
  EXPECT_GT(WorstDeviation(counts, expected, kDraws), 4);
}

TEST(RowExchange, MakesOnlySwapsThatLowerTheObjective) {
  constexpr Index kRows = 150;
  Random random(0);
  std::vector<double> places(kRows);
  std::vector<uint8_t> batches(kRows);
  for (Index i = 0; i < kRows; ++i) {
    places[i] = 10 * random.Unit();
    batches[i] = static_cast<uint8_t>(i % 6);
  }
  const auto kernel = [&](Index i, Index j) { return std::exp(-std::abs(places[i] - places[j])); };
  const auto objective = [&] {
    double sum = 0;
    for (Index i = 0; i < kRows; ++i) {
      for (Index j = 0; j < kRows; ++j) {
        sum += kernel(i, j) * (batches[i] == batches[j] ? 5 : -1);
      }
    }
    return sum;
  };
  const double start = objective();
  const auto kernel_rows = [&](Index first, Index last, float* out) {
    for (Index i = first; i < last; ++i, out += RoundUp(kRows - first, 32)) {
      for (Index j = first; j < kRows; ++j) out[j - first] = static_cast<float>(kernel(i, j));
    }
  };
  const auto swap = [&](Index a, Index b) {
    const double before = objective();
    std::swap(batches[a], batches[b]);
    EXPECT_LT(objective(), before + 0.01);
    return true;
  };
  RowExchange().Run({6, batches, kernel_rows, 1, swap});
  EXPECT_LT(objective(), start / 5);
}

}  // namespace
}  // namespace varibatch
