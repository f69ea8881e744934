#include <gtest/gtest.h>

#include "core/methods/repulsive/conflict_graph.h"
#include "core/methods/repulsive/dart_board.h"
#include "core/simd/vectors.h"
#include "tests/core/fixtures.h"
#include "tests/core/simd_targets.h"

namespace varibatch {
namespace {

double Distance(const Kernel& kernel, Index a, Index b) {
  std::vector<float> x(kernel.embedding().dimensions());
  std::vector<float> y(x.size());
  kernel.embedding().Get(a, x.data());
  kernel.embedding().Get(b, y.data());
  return kernel.Distance(SquaredDistance(x.data(), y.data(), std::ssize(x)),
                         kernel.dataset().ClassOf(a) == kernel.dataset().ClassOf(b));
}

std::vector<Index> ThrowNaively(const Kernel& kernel, double radius, const Darts& darts,
                                Random random, size_t size, Index& rejections) {
  std::vector<Index> rows;
  while (rows.size() < size) {
    const Index dart = darts.Throw(random);
    const auto near = [&](Index row) {
      return row == dart || Distance(kernel, dart, row) < radius;
    };
    if (std::ranges::any_of(rows, near)) {
      ++rejections;
    } else {
      rows.push_back(dart);
    }
  }
  return rows;
}

TEST(Darts, TheGraphAndTheBoardAcceptWhatTestingEveryPairAccepts) {
  constexpr Index kSize = 70;
  for (const Index columns : {9, 80}) {
    const auto dataset = Clusters(900, columns);
    for (const KernelType type : {KernelType::kCosine, KernelType::kLinear, KernelType::kRbf}) {
      Workshop shop;
      const Kernel kernel(dataset, {type, std::nullopt, true, 0.2}, type, shop.computation);
      std::vector<double> distances;
      for (Index row = 1; row < 900; ++row) distances.push_back(Distance(kernel, row, row / 2));
      std::ranges::sort(distances);
      const double radius = (distances[17] + distances[18]) / 2;
      TargetSpec target;
      const Darts darts(Target(dataset, target, shop.computation), shop.computation);
      const auto graph = ConflictGraph::Of(kernel, radius, shop.computation);
      const auto coded = CodedRows::Of(kernel.embedding(), shop.computation);
      DartBoard board(kernel, *coded, kernel.LimitsFor(radius), kSize);
      Index rejections = 0;
      for (uint64_t seed = 0; seed < 10; ++seed) {
        const auto expected = ThrowNaively(kernel, radius, darts, Random(seed), kSize, rejections);
        std::vector<Index> rows(kSize);
        Random random(seed);
        EXPECT_EQ(graph->Throw(darts, random, rows), kSize);
        EXPECT_EQ(rows, expected);
        random = Random(seed);
        EXPECT_EQ(board.Throw(darts, random, rows), kSize);
        EXPECT_EQ(rows, expected);
      }
      EXPECT_GT(rejections, 200);
    }
  }
}

// Rows of very unequal lengths, and some with one large value, strain the codes most.
std::shared_ptr<const Dataset> UnevenRows(Index rows, Index columns) {
  Random random(3);
  Matrix features = Matrix::Zeros(rows, columns);
  for (Index row = 0; row < rows; ++row) {
    const double length = std::pow(10, -static_cast<double>(random.Below(4)));
    for (float& value : features.Row(row))
      value = static_cast<float>(length * (random.Unit() - 0.5));
    if (row % 5 == 0) features.Row(row)[random.Below(columns)] = 3;
  }
  return Dataset::Create(std::move(features));
}

TEST(DartCodes, NeverSettleAPairWronglyAndSettleThoseThatAreNotClose) {
  constexpr Index kRows = 400;
  for (const int64_t targets : SimdTargets()) {
    hwy::SetSupportedTargetsForTest(targets);
    for (const Index columns : {3, 64, 65, 300}) {
      Workshop shop;
      const Embedding embedding(UnevenRows(kRows, columns), false, false, shop.computation);
      const auto coded = CodedRows::Of(embedding, shop.computation);
      Buffer<DartPanel> panel(1);
      std::vector<float> x(columns);
      std::vector<float> y(columns);
      for (Index row = 0; row < kRows; ++row) {
        // Every third is paired with itself.
        const Index other = row % 3 == 0 ? row : (7 * row + 1) % kRows;
        embedding.Get(row, x.data());
        embedding.Get(other, y.data());
        const float distance = SquaredDistance(x.data(), y.data(), columns);
        const float size = Dot(x.data(), x.data(), columns) + Dot(y.data(), y.data(), columns);
        panel[0].Set(0, (*coded)[other], 0);
        for (const float offset : {-0.2F, -1e-3F, -1e-5F, 1e-5F, 1e-3F, 0.2F}) {
          const float limit = distance + offset * size;
          const bool may_fit = MayFit(
              {(*coded)[row], 0, {limit, limit}, coded->pairs, coded->rest_bytes}, panel.data(), 1);
          if (may_fit && panel[0].doubts != 0) {
            EXPECT_LT(std::abs(offset), 0.1) << columns << " columns, row " << row;
          } else {
            EXPECT_EQ(may_fit, offset < 0) << columns << " columns, row " << row;
          }
        }
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace varibatch
