#pragma once

#include "core/plan/sampler.h"

namespace varibatch {

// Whether strata split by class before anything else. Otherwise only swaps balance the classes.
inline bool StrataFollowClasses(const SamplerSetup& setup) {
  return setup.spec.kernel.label_weight > 0.5;
}

// The kernel whose tree gives the strata.
inline Kernel StrataKernel(const SamplerSetup& setup, Computation& computation) {
  if (StrataFollowClasses(setup)) return setup.kernel();
  KernelSpec unlabelled = setup.kernel().spec();
  unlabelled.label_weight = 0;
  return setup.kernel().WithSpec(unlabelled, computation);
}

}  // namespace varibatch
