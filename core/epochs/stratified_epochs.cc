#include "core/epochs/stratified_epochs.h"

#include "core/epochs/counted_epochs.h"
#include "core/epochs/deal/plain_deal.h"
#include "core/epochs/deal/reshuffle.h"
#include "core/epochs/layout/strata_kernel.h"

namespace varibatch {

bool IsPlainEpoch(const SamplerSetup& setup) {
  return !setup.takes_turns && setup.distinct.empty();
}

DealPointer DealStrata(const SamplerSetup& setup, Computation& computation) {
  if (IsPlainEpoch(setup) && setup.length == nullptr && setup.dataset->has_features()) {
    return DealPlainly(setup, computation);
  }
  return DealByCounts(setup, Stratify::kYes, nullptr, computation);
}

SamplerPointer DrawStrata(const SamplerSetup& setup, Computation& computation) {
  const bool has_strata =
      setup.dataset->has_features() || StrataFollowClasses(setup) || setup.length != nullptr;
  if (!has_strata && IsPlainEpoch(setup)) return MakeReshuffle(setup);
  return std::make_shared<DealtSampler>(DealStrata(setup, computation), setup.spec.batch_size);
}

}  // namespace varibatch
