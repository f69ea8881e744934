#include "core/methods/herded_epochs.h"

#include "core/base/error.h"
#include "core/epochs/balance/balanced_sampler.h"
#include "core/epochs/focus.h"
#include "core/epochs/stratified_epochs.h"

namespace varibatch {
namespace {

constexpr Index kMostPoolRows = Index{1} << 23;

SamplerPointer MakeHerdedEpochs(const SamplerSetup& setup, Computation& computation) {
  const Index pool = setup.spec.options.Get(kBatchesInPool);
  if (pool * setup.spec.batch_size > kMostPoolRows) {
    Fail(Reason::kLimitExceeded, "pool times batch_size is ", pool * setup.spec.batch_size,
         ", above the limit of ", kMostPoolRows, "; use a smaller pool");
  }
  const bool focuses = setup.spec.options.Get(kFocus);
  if (focuses) Focus::Check(setup);
  if (focuses && setup.spec.signals) {
    Focus focus = Focus::On(setup, computation);
    return Balance(std::move(focus.deal), focus.schedule, std::move(focus.weights), setup,
                   computation);
  }
  if (!setup.dataset->has_features() && !setup.spec.signals) return DrawStrata(setup, computation);
  return Balance(DealStrata(setup, computation), setup.schedule, nullptr, setup, computation);
}

}  // namespace

Method HerdedEpochsMethod() {
  return {.name = "herded_epochs",
          .options = {kBatchesInPool, kFocus, kMixBy, kMix, kMixUnit, kSingleSource},
          .needs_features = false,
          .signals = SignalKind::kGradient,
          .has_epochs = true,
          .tries_labels = true,
          .make = MakeHerdedEpochs};
}

}  // namespace varibatch
