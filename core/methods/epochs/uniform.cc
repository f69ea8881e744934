#include "core/methods/epochs/uniform.h"

#include "core/methods/epochs/counted_deal.h"
#include "core/methods/epochs/first_revision.h"
#include "core/methods/epochs/reshuffle.h"
#include "core/methods/epochs/strata.h"

namespace varibatch {
namespace {

SamplerPointer MakeUniform(const SamplerSetup& setup) {
  if (IsPlainEpoch(setup)) return MakeReshuffle(setup);
  if (setup.as_first_released) return DrawProportionalAfresh(setup);
  return std::make_shared<DealtSampler>(DealByCounts(setup, Stratify::kNo), setup.spec.batch_size);
}

}  // namespace

Method UniformMethod() {
  return {.name = "uniform",
          .options = {kMixBy, kMix},
          .uses_kernel = false,
          .needs_features = false,
          .keeps_distinct = true,
          .make = MakeUniform};
}

}  // namespace varibatch
