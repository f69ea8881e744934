#pragma once

#include "core/plan/sampler.h"

namespace varibatch {

// Dart throwing (Zhang, Oztireli and Mandt): rows are drawn from the target, and
// each is accepted unless it lies within the radius of an accepted one.
SamplerPointer MakePoissonDisk(const Kernel& kernel, const SamplerSetup& setup);

}  // namespace varibatch
