#include "core/methods/repulsive/conflict_graph.h"

#include <bit>
#include <vector>

#include "core/kernel/points.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

constexpr Index kWidth = Panels<float>::kWidth;

// Sets the bits of each row against the rows before it.
void FindEarlierConflicts(const Kernel& kernel, ConflictLimits limits, ConflictGraph& graph,
                          Computation& computation) {
  constexpr Index kRowsAtOnce = 96;
  const Embedding& embedding = kernel.embedding();
  const Index width = embedding.dimensions();
  Buffer<float> vectors(embedding.rows(), width);
  Points<float> points(embedding.rows(), width);
  std::vector<float> norms(points.padded());
  const std::vector<float> no_tails(kWidth);
  for (Index row = 0; row < embedding.rows(); ++row) {
    embedding.Get(row, &vectors[row * width]);
    points.Set(row, &vectors[row * width], kernel.dataset().ClassOf(row));
    norms[row] = 2 * points.half_norms[row];
  }
  const auto conflict = [&](Index a, Index b) {
    return SquaredDistance(&vectors[a * width], &vectors[b * width], width) <
           (points.classes[a] == points.classes[b] ? limits.same_class : limits.other_class);
  };
  computation.ParallelFor(
      "finding near rows", points.count(), kRowsAtOnce, [&](Index first, Index last) {
        Buffer<float> dots(kRowsAtOnce, kWidth);
        for (Index start = 0; start < last; start += kWidth) {
          Products({&vectors[first * width], width}, last - first, points.panels,
                   {start, start + kWidth, width}, dots.data(), kWidth);
          for (Index row = std::max(first, start + 1); row < last; ++row) {
            const uint32_t earlier = ~uint32_t{0} >> std::max<Index>(0, start + kWidth - row);
            const Screening screening =
                ScreenPairs(&dots[(row - first) * kWidth], {norms[row], 0, points.classes[row]},
                            {&norms[start], no_tails.data(), &points.classes[start]}, limits);
            uint64_t found = screening.conflicts & earlier;
            for (uint64_t open = screening.possible & earlier & ~found; open != 0;
                 open &= open - 1) {
              if (conflict(row, start + std::countr_zero(open))) found |= open & -open;
            }
            graph.bits[row * graph.words + start / 64] |= found << (start % 64);
          }
        }
      });
}

void Mirror(Index rows, ConflictGraph& graph) {
  for (Index row = 0; row < rows; ++row) {
    uint64_t* column = &graph.bits[row / 64];
    const uint64_t bit = uint64_t{1} << (row % 64);
    for (Index word = 0; word <= row / 64; ++word) {
      for (uint64_t rest = graph.bits[row * graph.words + word]; rest != 0; rest &= rest - 1) {
        column[(word * 64 + std::countr_zero(rest)) * graph.words] |= bit;
      }
    }
    column[row * graph.words] |= bit;
  }
}

}  // namespace

bool ConflictGraph::Suits(const Kernel& kernel) {
  const Index rows = kernel.dataset().rows();
  return rows <= 16384 && kernel.work() * rows * rows < 1e11 && kernel.work() * rows < 2e7;
}

std::shared_ptr<const ConflictGraph> ConflictGraph::Of(const Kernel& kernel, double radius,
                                                       Computation& computation) {
  return computation.Share({kernel, radius}, [&] {
    const Index rows = kernel.dataset().rows();
    ConflictGraph graph{CeilDiv(rows, 64), Buffer<uint64_t>(rows, CeilDiv(rows, 64))};
    FindEarlierConflicts(kernel, kernel.LimitsFor(radius), graph, computation);
    Mirror(rows, graph);
    return graph;
  });
}

Index ConflictGraph::Throw(const Darts& darts, Random& random, std::span<Index> rows) const {
  std::vector<uint64_t> covered(words);
  Index accepted = 0;
  for (Index left = Darts::Budget(std::ssize(rows)); left > 0 && accepted < std::ssize(rows);
       --left) {
    const Index row = darts.Throw(random);
    if ((covered[row >> 6] >> (row & 63) & 1) != 0) continue;
    rows[accepted++] = row;
    MergeBits(&bits[row * words], words, covered.data());
  }
  return accepted;
}

}  // namespace varibatch
