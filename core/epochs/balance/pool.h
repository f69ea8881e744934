#pragma once

#include <span>
#include <vector>

#include "core/epochs/balance/pool_kernel.h"
#include "core/epochs/distinct/repeat_guard.h"
#include "core/kernel/sketch.h"
#include "core/plan/sampler.h"

namespace varibatch {

// The batches of one pool while they exchange rows. A slot is a place in Batches::indices. Rows are
// exchanged only within a group: those of one bucket of the deal and one group of the kernel.
// Filled rows stay where they are.
class Pool {
 public:
  static constexpr Index kMostBatches = 128;

  // What one takes at most, with so many rows in a run and distinct attributes.
  static Index Bytes(Index batches, Index batch_size, Index run_rows, Index distinct);

  Pool(const PoolKernel& kernel, const DistinctAttributes& distinct,
       std::span<const int32_t> buckets, Batches& batches);

  // Lowers each batch's MMD within each group, in runs of at most `run_rows`.
  void Balance(Index run_rows, const DrawContext& context);
  // Then has the groups' remaining errors cancel each other; see cancel_errors.h. With `by_class`,
  // only those of one group of the kernel do.
  void CancelGroupErrors(const Sketch& sketch, bool by_class, const DrawContext& context);

 private:
  void BalanceRun(std::vector<Index> slots, const DrawContext& context);

  const PoolKernel& kernel_;
  RepeatGuard guard_;
  std::span<Index> rows_;
  Index batch_size_;
  // The slots of each, stratum by stratum.
  std::vector<std::vector<Index>> groups_;
};

}  // namespace varibatch
