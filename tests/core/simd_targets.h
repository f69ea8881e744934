#pragma once

#include <hwy/targets.h>

#include <vector>

namespace varibatch {

// For SetSupportedTargetsForTest: each of this CPU's targets, with those below it.
inline std::vector<int64_t> SimdTargets() {
  std::vector<int64_t> sets;
  for (const int64_t best : {HWY_AVX3_DL, HWY_AVX3, HWY_AVX2, HWY_STATIC_TARGET}) {
    if ((hwy::SupportedTargets() & best) != 0) sets.push_back(hwy::SupportedTargets() & -best);
  }
  return sets;
}

}  // namespace varibatch
