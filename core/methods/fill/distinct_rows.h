#pragma once

#include <span>

#include "core/plan/sampler.h"

// Keeps values distinct for methods that have no epochs to arrange.
namespace varibatch {

// Goes through `rows` and keeps each that shares no value with `given` or with one kept before.
// Then adds random rows of the target that share none. Returns how many of the first `own` it kept,
// and refuses if too few rows fit.
Index KeepDistinct(const DistinctAttributes& distinct, const Target& target,
                   std::span<const Index> given, Random& random, std::span<Index> rows, Index own);

// `sampler`, with the rows that it had to replace counted as filled.
SamplerPointer WithDistinctValues(SamplerPointer sampler, const SamplerSetup& setup,
                                  Computation& computation);

}  // namespace varibatch
