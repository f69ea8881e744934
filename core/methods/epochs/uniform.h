#pragma once

#include "core/plan/sampler.h"

namespace varibatch {

// A fresh permutation each epoch. With an uneven target, rows in proportion to it.
SamplerPointer MakeUniform(const SamplerSetup& setup);

}  // namespace varibatch
