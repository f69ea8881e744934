#include "core/methods/epochs/uniform.h"

#include "core/methods/epochs/counted_deal.h"
#include "core/methods/epochs/reshuffle.h"
#include "core/methods/epochs/strata.h"

namespace varibatch {
namespace {

SamplerPointer MakeUniform(const SamplerSetup& setup, Job& job) {
  if (IsPlainEpoch(setup)) return MakeReshuffle(setup);
  return std::make_shared<DealtSampler>(DealByCounts(setup, Stratify::kNo, nullptr, job),
                                        setup.spec.batch_size);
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
