#pragma once

#include <memory>
#include <span>

#include "core/base/random.h"
#include "core/kernel/kernel.h"
#include "core/plan/target.h"

namespace varibatch {

// Draws a fixed number of distinct rows, each with probability min(1, c * its target probability),
// by Deville's systematic method: the rows are laid along a line, each as long as its probability,
// and one is drawn from each unit of length. Lengths are integers, so the probabilities are exact.
struct Systematic {
  // With similar rows side by side, so that each unit is a stratum.
  static std::shared_ptr<const Systematic> Stratified(const Kernel& kernel, const Target& target,
                                                      Index size, Computation& computation);
  // With the rows in an arbitrary order.
  static std::shared_ptr<const Systematic> Unordered(const Target& target, Index size,
                                                     Computation& computation);

  // One row from each unit, in order.
  void Draw(Random& random, std::span<Index> rows) const;
  Buffer<double> Marginals(Index rows) const;

  auto Fields() { return std::tie(order, ends, unit_starts); }

  Buffer<Index> order;
  // By position: where its row ends on the line.
  Buffer<Index> ends;
  // By unit, and once more: the first position that reaches into it.
  Buffer<Index> unit_starts;
};

}  // namespace varibatch
