#include "core/methods/epochs/herded_epochs.h"

#include <algorithm>
#include <vector>

#include "core/base/error.h"
#include "core/methods/epochs/exchange.h"
#include "core/methods/epochs/gradient_kernel.h"
#include "core/methods/epochs/pool.h"
#include "core/methods/epochs/strata.h"

namespace varibatch {
namespace {

constexpr Index kMostPoolRows = Index{1} << 23;
constexpr Option<Index> kBatchesInPool{
    .name = "pool", .usual = 32, .lowest = 1, .highest = Pool::kMostBatches};

class HerdedEpochs final : public DealtSampler {
 public:
  HerdedEpochs(const SamplerSetup& setup, Index pool)
      : DealtSampler(DealStrata(setup), setup.spec.batch_size),
        scope_(setup.scope),
        schedule_(setup.schedule),
        two_classes_(setup.dataset.labels.class_count() == 2),
        pools_(CeilDiv(schedule_.steps_per_epoch(), pool)) {
    if (setup.spec.signals) {
      kernel_ = MakeGradientKernel(setup.optional_kernel, setup.spec.signals, setup.job);
      return;
    }
    kernel_ = MakeFeatureKernel(setup.kernel(), setup.job);
    if (setup.as_first_released) return;
    sketch_ = Sketch::Of(setup.kernel().ForDistances(setup.job).embedding(), setup.job);
  }

  void Draw(const DrawContext& context, Batches& batches) const override {
    std::vector<int32_t> blocks(batches.indices.size());
    deal().Draw(context, batches, blocks);
    const auto [first, last] = batches.steps;
    if (last - first > 1) {
      Pool pool(*kernel_, scope_, blocks, batches);
      pool.Balance(context);
      if (sketch_) pool.OffsetGroups(*sketch_, two_classes_, context);
    }
    // The search favours no row with any step or rank once both are shuffled.
    Random random = context.sequence().Fork(1).Fork(first);
    for (Index step = last - 1; step >= first; --step) {
      const Index other = first + random.Below(step - first + 1);
      if (other != step) std::ranges::swap_ranges(batches.Rows(step), batches.Rows(other));
      std::swap(batches.filled[step - first], batches.filled[other - first]);
      ShuffleOwnRows(random, batches, step);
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

 private:
  Scope scope_;
  Schedule schedule_;
  // A binary classifier's gradient follows the difference of the two classes' errors, which would
  // double if they were made to cancel in the mean.
  bool two_classes_;
  Index pools_;
  std::shared_ptr<const PoolKernel> kernel_;
  // Set if groups of rows are to offset each other's errors.
  std::shared_ptr<const Sketch> sketch_;
};

SamplerPointer MakeHerdedEpochs(const SamplerSetup& setup) {
  const Index pool = setup.spec.options.Get(kBatchesInPool);
  if (pool * setup.spec.batch_size > kMostPoolRows) {
    Fail(Reason::kLimitExceeded, "pool times batch_size is ", pool * setup.spec.batch_size,
         ", above the limit of ", kMostPoolRows, "; use a smaller pool");
  }
  if (!setup.dataset.has_features() && !setup.spec.signals) return DrawStrata(setup);
  return std::make_shared<HerdedEpochs>(setup, pool);
}

}  // namespace

Method HerdedEpochsMethod() {
  return {.name = "herded_epochs",
          .options = {kBatchesInPool, kMixBy, kMix},
          .needs_features = false,
          .signals = SignalKind::kGradient,
          .keeps_distinct = true,
          .tries_labels = true,
          .make = MakeHerdedEpochs};
}

}  // namespace varibatch
