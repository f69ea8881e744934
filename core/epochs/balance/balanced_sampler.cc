#include "core/epochs/balance/balanced_sampler.h"

#include <algorithm>
#include <vector>

#include "core/epochs/balance/gradient_kernel.h"
#include "core/epochs/balance/halving.h"
#include "core/epochs/balance/pool_schedule.h"
#include "core/epochs/balance/row_exchange.h"

namespace varibatch {
namespace {

// How many rows of a pool swap among themselves. The kernel of half the most stays in the cache,
// which halves the time and adds a twentieth to the MMD. It would add far more where rows are alike
// by their signals or by classes that mix, as strata do not keep those together.
Index RunRows(const SamplerSetup& setup) {
  const double label_weight = setup.spec.kernel.label_weight.value_or(0);
  const bool follows_strata = !setup.spec.signals && (label_weight == 0 || label_weight == 1);
  return follows_strata ? RowExchange::kMostRows / 2 : RowExchange::kMostRows;
}

// A stretch's batches once they are halved, step after step.
struct Stretch {
  Buffer<int32_t> rows;
  Buffer<int32_t> buckets;
  Buffer<int32_t> filled;
};

class BalancedSampler final : public DealtSampler {
 public:
  BalancedSampler(const SamplerSetup& setup, const Schedule& schedule, DealPointer deal,
                  std::shared_ptr<const Buffer<float>> weights, Computation& computation)
      : DealtSampler(std::move(deal), setup.spec.batch_size),
        distinct_(setup.distinct),
        batch_size_(setup.spec.batch_size),
        pools_(schedule, setup.spec.options.Get(kBatchesInPool)),
        run_rows_(RunRows(setup)),
        two_classes_(setup.dataset->labels.class_count() == 2),
        takes_turns_(setup.takes_turns),
        weights_(std::move(weights)) {
    if (pools_.has_stretches()) {
      halving_ = Imbalance::Terms::Of(GradientModel::Of(setup, weights_, computation), setup);
    }
    if (setup.spec.signals) {
      kernel_ =
          MakeGradientKernel(GradientModel::Of(setup, weights_, computation), setup, computation);
      return;
    }
    kernel_ = MakeFeatureKernel(setup, computation);
    sketch_ = Sketch::Of(setup.kernel().ForDistances(computation).embedding(), computation,
                         setup.sketch_form());
  }

  void Draw(const DrawContext& context, Batches& batches) const override {
    std::vector<int32_t> buckets(batches.indices.size());
    if (halving_) {
      CopyFromStretch(context, batches, buckets);
    } else {
      deal().Draw(context, batches, buckets);
    }
    // The search favours no row with any step or rank once both are shuffled. Steps that take
    // turns are shuffled before it instead, and put back after.
    Random random = context.sequence().Fork(1).Fork(batches.steps.first);
    const Index count = batches.steps.size();
    std::vector<Index> others(count);
    const auto swap_steps = [&](Index i) {
      const Index other = others[i];
      if (other == i) return;
      std::ranges::swap_ranges(batches.Rows(batches.steps.first + i),
                               batches.Rows(batches.steps.first + other));
      std::swap_ranges(&buckets[i * batch_size_], &buckets[i * batch_size_] + batch_size_,
                       &buckets[other * batch_size_]);
      std::swap(batches.filled[i], batches.filled[other]);
    };
    for (Index i = 0; takes_turns_ && i < count; ++i) {
      others[i] = random.Below(i + 1);
      swap_steps(i);
    }
    if (count > 1) {
      Pool pool(*kernel_, distinct_, buckets, batches);
      pool.Balance(run_rows_, context);
      if (sketch_) pool.CancelGroupErrors(*sketch_, two_classes_, context);
    }
    for (Index i = count - 1; i >= 0; --i) {
      if (!takes_turns_) others[i] = random.Below(i + 1);
      swap_steps(i);
      ShuffleOwnRows(random, batches, batches.steps.first + i);
    }
  }

  double work() const override {
    return 90.0 * batch_size_ * std::min(run_rows_, pools_.usual_pool() * batch_size_);
  }
  std::optional<StepRange> PoolOf(Index step) const override { return pools_.PoolOf(step); }

  Index draw_bytes() const override {
    constexpr Index kForDealtSlot = sizeof(Index) + sizeof(int32_t);
    const Index distinct = std::ssize(distinct_);
    const Index slots = halving_ ? pools_.longest_stretch() * batch_size_ : 0;
    return Pool::Bytes(pools_.usual_pool() + 1, batch_size_, run_rows_, distinct) +
           slots * kForDealtSlot + RepeatGuard::Bytes(slots, distinct);
  }
  Index epoch_bytes() const override {
    const Index values = halving_ ? 2 * pools_.longest_stretch() * (2 * batch_size_ + 1) : 0;
    return deal().epoch_bytes() + values * Index{sizeof(int32_t)};
  }
  std::span<const float> RowWeights() const override {
    return weights_ ? std::span<const float>(*weights_) : std::span<const float>();
  }

 private:
  Stretch HalveStretch(const DrawContext& context, StepRange steps) const {
    Batches dealt(steps, batch_size_);
    std::vector<int32_t> buckets(dealt.indices.size());
    deal().Draw(context, dealt, buckets);
    const auto spans_pools = [&](StepRange some) {
      return some.size() > 1 && pools_.PoolOf(some.first).last < some.last;
    };
    const std::vector<Index> order =
        Halve({*halving_, distinct_, buckets, spans_pools, takes_turns_},
              context.sequence().Fork(4).Fork(steps.first), context, dealt);
    const Index slots = std::ssize(buckets);
    Stretch stretch{Buffer<int32_t>::Reserved(slots), Buffer<int32_t>::Reserved(slots),
                    Buffer<int32_t>::Reserved(steps.size())};
    for (Index i = 0; i < steps.size(); ++i) {
      std::copy_n(&dealt.indices[order[i] * batch_size_], batch_size_,
                  &stretch.rows[i * batch_size_]);
      std::copy_n(&buckets[order[i] * batch_size_], batch_size_, &stretch.buckets[i * batch_size_]);
      stretch.filled[i] = static_cast<int32_t>(dealt.filled[order[i]]);
    }
    return stretch;
  }

  void CopyFromStretch(const DrawContext& context, Batches& pool,
                       std::span<int32_t> buckets) const {
    const StepRange steps = pools_.StretchOf(pool.steps.first);
    const auto stretch = context.ShareAmongSteps(
        pools_.StretchNumberOf(steps.first), [&] { return HalveStretch(context, steps); },
        EpochCache::Level::kStretch);
    const Index first = pool.steps.first - steps.first;
    std::copy_n(&stretch->rows[first * batch_size_], buckets.size(), pool.indices.begin());
    std::copy_n(&stretch->buckets[first * batch_size_], buckets.size(), buckets.begin());
    std::copy_n(&stretch->filled[first], pool.filled.size(), pool.filled.begin());
  }

  DistinctAttributes distinct_;
  Index batch_size_;
  PoolSchedule pools_;
  Index run_rows_;
  // A binary classifier's gradient follows the difference of the two classes' errors, which would
  // double if they were made to cancel in the mean.
  bool two_classes_;
  bool takes_turns_;
  std::shared_ptr<const Buffer<float>> weights_;
  std::optional<Imbalance::Terms> halving_;
  std::shared_ptr<const PoolKernel> kernel_;
  // Set if groups of rows are to offset each other's errors.
  std::shared_ptr<const Sketch> sketch_;
};

}  // namespace

SamplerPointer Balance(DealPointer deal, const Schedule& schedule,
                       std::shared_ptr<const Buffer<float>> weights, const SamplerSetup& setup,
                       Computation& computation) {
  return std::make_shared<BalancedSampler>(setup, schedule, std::move(deal), std::move(weights),
                                           computation);
}

}  // namespace varibatch
