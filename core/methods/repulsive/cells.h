#pragma once

#include <span>

#include "core/base/random.h"
#include "core/kernel/kernel.h"
#include "core/plan/target.h"

namespace varibatch {

// A partition of the target's support into cells of similar rows, in the sketch. The cells' seeds
// are spread as in k-means++, so a small, distant cluster gets cells of its own.
struct Cells {
  // Fewer than `most` if the rows have fewer distinct values.
  static Cells Of(const Kernel& kernel, const Target& target, Index most, Computation& computation);

  Index count() const { return cores.size(); }
  std::span<const Index> Members(Index cell) const {
    return members.Slice(starts[cell], starts[cell + 1]);
  }
  // A row of the cell, in proportion to the target.
  Index Draw(Index cell, Random& random) const;

  auto Fields() { return std::tie(members, starts, cumulative, cores, masses); }

  // Cell after cell.
  Buffer<Index> members;
  Buffer<Index> starts;
  // Beside `members`: the running target probability within each cell. Empty if the target is even.
  Buffer<double> cumulative;
  // By cell: the row nearest its centroid, and its target probability.
  Buffer<Index> cores;
  Buffer<double> masses;
};

}  // namespace varibatch
