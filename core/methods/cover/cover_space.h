#pragma once

#include "core/kernel/row_vectors.h"
#include "core/plan/setup.h"

namespace varibatch {

// The dataset's rows as coverage compares them, in at most 64 dimensions.
//
// A longer row is taken onto the leading principal axes of the drawable rows, and stretched back to
// its length. The other axes of an embedding hold mostly what is peculiar to a row, and rows that
// are chosen without them train a better classifier. A few faint random axes still tell apart the
// rows that lie along none of the leading ones, such as those of rare categories.
RowVectors CoverSpace(const SamplerSetup& setup, Computation& computation);

}  // namespace varibatch
