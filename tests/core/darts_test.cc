#include <gtest/gtest.h>

#include "core/methods/repulsive/conflict_graph.h"
#include "core/methods/repulsive/dart_board.h"
#include "core/simd/vectors.h"
#include "tests/core/fixtures.h"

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
      const Kernel kernel(dataset, {type, std::nullopt, true, 0.2}, type, shop.job);
      std::vector<double> distances;
      for (Index row = 1; row < 900; ++row) distances.push_back(Distance(kernel, row, row / 2));
      std::ranges::sort(distances);
      const double radius = (distances[17] + distances[18]) / 2;
      TargetSpec target;
      const Darts darts(Target(dataset, target, shop.job), shop.job);
      const auto graph = ConflictGraph::Of(kernel, radius, shop.job);
      const auto sketch = Sketch::Of(kernel.embedding(), shop.job);
      DartBoard board(kernel, *sketch, kernel.LimitsFor(radius), kSize);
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

}  // namespace
}  // namespace varibatch
