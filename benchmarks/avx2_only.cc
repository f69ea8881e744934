// Preloaded into a program, this keeps it from using AVX-512.
#include <hwy/targets.h>

namespace {

// Better targets have lower bits.
__attribute__((constructor)) void DisableWiderTargets() { hwy::DisableTargets(HWY_AVX2 - 1); }

}  // namespace
