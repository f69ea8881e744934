#include "core/epochs/balance/pool.h"

#include <algorithm>
#include <map>

#include "core/epochs/balance/cancel_errors.h"
#include "core/epochs/balance/row_exchange.h"

namespace varibatch {

Index Pool::Bytes(Index batches, Index batch_size, Index run_rows, Index distinct) {
  // The slots while they are sorted, and by group; the points of one run, with their signals.
  constexpr Index kForSlot = 56;
  constexpr Index kForPoint = 1024;
  const Index slots = batches * batch_size;
  const Index run = std::min(slots, run_rows);
  return slots * kForSlot + RepeatGuard::Bytes(slots, distinct) + run * kForPoint +
         RowExchange::Bytes(run, batches);
}

Pool::Pool(const PoolKernel& kernel, const DistinctAttributes& distinct,
           std::span<const int32_t> buckets, Batches& batches)
    : kernel_(kernel),
      guard_(distinct, batches),
      rows_(batches.indices),
      batch_size_(batches.batch_size) {
  using Group = std::pair<int32_t, int32_t>;
  std::vector<std::pair<Group, Index>> slots;
  slots.reserve(rows_.size());
  for (Index stratum = 0; stratum < batch_size_; ++stratum) {
    for (Index slot = stratum; const Index filled : batches.filled) {
      if (stratum < batch_size_ - filled)
        slots.emplace_back(Group(buckets[slot], kernel_.GroupOf(rows_[slot])), slot);
      slot += batch_size_;
    }
  }
  std::ranges::stable_sort(slots, {}, &std::pair<Group, Index>::first);
  for (size_t i = 0; i < slots.size(); ++i) {
    if (i == 0 || slots[i].first != slots[i - 1].first) groups_.emplace_back();
    groups_.back().push_back(slots[i].second);
  }
}

// Rows gain only from swaps with similar ones, so a large group is cut into runs of neighbouring
// strata. That bounds the kernel matrix and makes the cost linear in the batch size.
void Pool::Balance(Index run_rows, const DrawContext& context) {
  for (const std::vector<Index>& group : groups_) {
    const Index size = std::ssize(group);
    const Index runs = CeilDiv(size, run_rows);
    for (Index run = 0; run < runs; ++run) {
      BalanceRun({group.begin() + run * size / runs, group.begin() + (run + 1) * size / runs},
                 context);
    }
  }
}

void Pool::BalanceRun(std::vector<Index> slots, const DrawContext& context) {
  if (slots.size() < 3) return;
  std::vector<Index> rows;
  std::vector<uint8_t> batches;
  for (const Index slot : slots) {
    rows.push_back(rows_[slot]);
    batches.push_back(static_cast<uint8_t>(slot / batch_size_));
  }
  const PoolKernel::Block block = kernel_.Among(rows);
  const auto kernel_rows = [&](Index first, Index last, float* out) {
    context.ThrowIfCancelled();
    block.kernel_rows(first, last, out);
  };
  const auto swap = [&](Index a, Index b) {
    if (a % 16 == 0) context.ThrowIfCancelled();
    if (!guard_.Swap({&slots[a], 1}, {&slots[b], 1})) return false;
    std::swap(slots[a], slots[b]);
    return true;
  };
  context.Kept<RowExchange>().Run(
      {std::ssize(rows_) / batch_size_, batches, kernel_rows, block.largest_value, swap});
}

void Pool::CancelGroupErrors(const Sketch& sketch, bool by_class, const DrawContext& context) {
  std::map<int32_t, std::vector<std::vector<Index>>> sets;
  for (const std::vector<Index>& group : groups_) {
    sets[by_class ? kernel_.GroupOf(rows_[group[0]]) : 0].push_back(group);
  }
  const auto swap = [this](auto first, auto second) { return guard_.Swap(first, second); };
  for (auto& [set, groups] : sets) {
    if (groups.size() < 2) continue;
    for (std::vector<Index>& group : groups) std::ranges::sort(group);
    CancelErrors({sketch, rows_, batch_size_, groups, swap}, context);
  }
}

}  // namespace varibatch
