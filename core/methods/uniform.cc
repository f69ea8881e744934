#include "core/methods/uniform.h"

#include "core/epochs/counted_epochs.h"
#include "core/epochs/deal/reshuffle.h"
#include "core/epochs/stratified_epochs.h"

namespace varibatch {
namespace {

SamplerPointer MakeUniform(const SamplerSetup& setup, Computation& computation) {
  if (IsPlainEpoch(setup)) return MakeReshuffle(setup);
  return std::make_shared<DealtSampler>(DealByCounts(setup, Stratify::kNo, nullptr, computation),
                                        setup.spec.batch_size);
}

}  // namespace

Method UniformMethod() {
  return {.name = "uniform",
          .options = {kMixBy, kMix, kMixUnit, kSingleSource},
          .uses_kernel = false,
          .needs_features = false,
          .has_epochs = true,
          .make = MakeUniform};
}

}  // namespace varibatch
