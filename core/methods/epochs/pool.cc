#include "core/methods/epochs/pool.h"

#include <algorithm>
#include <map>

#include "core/methods/epochs/exchange.h"
#include "core/methods/epochs/offsets.h"

namespace varibatch {

Index Pool::Bytes(Index batches, Index batch_size, Index run_rows, Index distinct) {
  // The slots while they are sorted, and by group; the points of one block, with their signals.
  constexpr Index kForSlot = 56;
  constexpr Index kForPoint = 1024;
  const Index slots = batches * batch_size;
  const Index block = std::min(slots, run_rows);
  return slots * kForSlot + Holdings::Bytes(slots, distinct) + block * kForPoint +
         Exchange::Bytes(block, batches);
}

Pool::Pool(const PoolKernel& kernel, const DistinctAttributes& distinct,
           std::span<const int32_t> blocks, Batches& batches)
    : kernel_(kernel),
      holdings_(distinct, batches),
      rows_(batches.indices),
      batch_size_(batches.batch_size) {
  using Group = std::pair<int32_t, int32_t>;
  std::vector<std::pair<Group, Index>> slots;
  slots.reserve(rows_.size());
  for (Index stratum = 0; stratum < batch_size_; ++stratum) {
    for (Index slot = stratum; const Index filled : batches.filled) {
      if (stratum < batch_size_ - filled)
        slots.emplace_back(Group(blocks[slot], kernel_.GroupOf(rows_[slot])), slot);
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
      BalanceBlock({group.begin() + run * size / runs, group.begin() + (run + 1) * size / runs},
                   context);
    }
  }
}

void Pool::BalanceBlock(std::vector<Index> slots, const DrawContext& context) {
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
    if (!holdings_.Swap({&slots[a], 1}, {&slots[b], 1})) return false;
    std::swap(slots[a], slots[b]);
    return true;
  };
  context.Kept<Exchange>().Run(
      {std::ssize(rows_) / batch_size_, batches, kernel_rows, block.largest_value, swap});
}

void Pool::OffsetGroups(const Sketch& sketch, bool by_class, const DrawContext& context) {
  std::map<int32_t, std::vector<std::vector<Index>>> sets;
  for (const std::vector<Index>& group : groups_) {
    sets[by_class ? kernel_.GroupOf(rows_[group[0]]) : 0].push_back(group);
  }
  const auto swap = [this](auto first, auto second) { return holdings_.Swap(first, second); };
  for (auto& [set, groups] : sets) {
    if (groups.size() < 2) continue;
    for (std::vector<Index>& group : groups) std::ranges::sort(group);
    OffsetErrors({sketch, rows_, batch_size_, groups, swap}, context);
  }
}

}  // namespace varibatch
