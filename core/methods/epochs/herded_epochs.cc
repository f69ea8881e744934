#include "core/methods/epochs/herded_epochs.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "core/base/error.h"
#include "core/methods/epochs/exchange.h"
#include "core/methods/epochs/gradient_kernel.h"
#include "core/methods/epochs/pool_kernel.h"
#include "core/methods/epochs/strata.h"

namespace varibatch {
namespace {

constexpr Index kLargestPool = 128;
constexpr Index kMostPoolRows = Index{1} << 23;
constexpr Option<Index> kBatchesInPool{
    .name = "pool", .usual = 32, .lowest = 1, .highest = kLargestPool};

// The batches of one pool while they exchange rows. A slot is a place in Batches::indices.
class Pool {
 public:
  Pool(const PoolKernel& kernel, const DrawContext& context, Batches& batches)
      : kernel_(kernel),
        context_(context),
        rows_(batches.indices),
        batch_size_(batches.batch_size) {}

  // Rows gain only from swaps with similar ones, so each block is some neighbouring strata of one
  // group. That bounds the kernel matrix and makes the cost linear in the batch size.
  void Balance() {
    std::vector<std::pair<int32_t, Index>> slots;
    slots.reserve(rows_.size());
    held_.reserve(rows_.size());
    for (Index stratum = 0; stratum < batch_size_; ++stratum) {
      for (Index slot = stratum; slot < std::ssize(rows_); slot += batch_size_) {
        slots.emplace_back(kernel_.GroupOf(rows_[slot]), slot);
        held_.insert(Holding(slot, rows_[slot]));
      }
    }
    const auto group_of = &std::pair<int32_t, Index>::first;
    std::ranges::stable_sort(slots, {}, group_of);
    for (auto first = slots.begin(); first != slots.end();) {
      const Index size =
          std::ranges::upper_bound(first, slots.end(), first->first, {}, group_of) - first;
      const Index blocks = CeilDiv(size, Exchange::kMostRows);
      for (Index block = 0; block < blocks; ++block) {
        std::vector<Index> members((block + 1) * size / blocks - block * size / blocks);
        for (Index& member : members) member = (first++)->second;
        BalanceBlock(members);
      }
    }
  }

 private:
  void BalanceBlock(std::vector<Index>& slots) {
    if (slots.size() < 3) return;
    context_.ThrowIfCancelled();
    std::vector<Index> rows;
    std::vector<uint8_t> batches;
    for (const Index slot : slots) {
      rows.push_back(rows_[slot]);
      batches.push_back(static_cast<uint8_t>(slot / batch_size_));
    }
    const PoolKernel::Block block = kernel_.Among(rows);
    context_.Scratch<Exchange>().Run({std::ssize(rows_) / batch_size_, batches, block.kernel_rows,
                                      block.largest_value,
                                      [&](Index a, Index b) { return Swap(slots[a], slots[b]); }});
  }

  // A pool may hold a row twice, but a batch may not.
  bool Swap(Index& slot_a, Index& slot_b) {
    Index& a = rows_[slot_a];
    Index& b = rows_[slot_b];
    if (held_.contains(Holding(slot_a, b)) || held_.contains(Holding(slot_b, a))) return false;
    held_.erase(Holding(slot_a, a));
    held_.erase(Holding(slot_b, b));
    held_.insert({Holding(slot_a, b), Holding(slot_b, a)});
    std::swap(a, b);
    std::swap(slot_a, slot_b);
    return true;
  }

  Index Holding(Index slot, Index row) const { return row * kLargestPool + slot / batch_size_; }

  const PoolKernel& kernel_;
  const DrawContext& context_;
  std::span<Index> rows_;
  Index batch_size_;
  absl::flat_hash_set<Index> held_;
};

class HerdedEpochs final : public Sampler {
 public:
  HerdedEpochs(const Kernel& kernel, const SamplerSetup& setup, Index pool)
      : schedule_(setup.schedule),
        pools_(CeilDiv(schedule_.steps_per_epoch(), pool)),
        kernel_(setup.spec.signals ? MakeGradientKernel(kernel, setup.spec.signals, setup.job)
                                   : MakeFeatureKernel(kernel, setup.job)),
        strata_(kernel, setup) {}

  void Draw(const DrawContext& context, Batches& batches) const override {
    strata_.Draw(context.sequence().Fork(0), batches);
    const auto [first, last] = batches.steps;
    if (last - first > 1) Pool(*kernel_, context, batches).Balance();
    // The search favours no row with any step or rank once both are shuffled.
    Random random = context.sequence().Fork(1).Fork(first);
    for (Index step = last - 1; step >= first; --step) {
      const Index other = first + random.Below(step - first + 1);
      if (other != step) std::ranges::swap_ranges(batches.Rows(step), batches.Rows(other));
      random.Shuffle(batches.Rows(step));
    }
  }

  double work() const override {
    const Index size = schedule_.batch_size();
    return 90.0 * size * std::min(Exchange::kMostRows, schedule_.steps_per_epoch() / pools_ * size);
  }

  // An epoch's pools differ in size by at most one batch.
  std::optional<StepRange> PoolOf(Index step) const override {
    const Index length = schedule_.steps_per_epoch();
    const Index start = step - schedule_.PlaceInEpoch(step);
    const Index pool = ((step - start + 1) * pools_ - 1) / length;
    return StepRange{start + pool * length / pools_, start + (pool + 1) * length / pools_};
  }

  std::optional<Buffer<double>> ExactMarginals(Job& /*job*/) const override {
    return strata_.Marginals();
  }

 private:
  Schedule schedule_;
  Index pools_;
  std::shared_ptr<const PoolKernel> kernel_;
  Strata strata_;
};

SamplerPointer MakeHerdedEpochs(const SamplerSetup& setup) {
  const Index pool = setup.spec.options.Get(kBatchesInPool);
  if (pool * setup.spec.batch_size > kMostPoolRows) {
    Fail(Reason::kLimitExceeded, "pool times batch_size is ", pool * setup.spec.batch_size,
         ", above the limit of ", kMostPoolRows, "; use a smaller pool");
  }
  return std::make_shared<HerdedEpochs>(setup.kernel(), setup, pool);
}

}  // namespace

Method HerdedEpochsMethod() {
  return {.name = "herded_epochs",
          .options = {kBatchesInPool},
          .takes_signals = true,
          .make = MakeHerdedEpochs};
}

}  // namespace varibatch
