#pragma once

#include "core/data/sparse_matrix.h"

namespace varibatch {

constexpr Index kProjectedColumns = 512;
constexpr Index kMostDensifiedValues = Index{1} << 26;

// Whether the matrix is small enough to be used exactly, in its dense form.
bool IsModestWhenDense(const SparseMatrix& matrix);

// Signed feature hashing. The result's columns form four blocks; each column of `matrix` goes to
// one place in each block, times 1/2 or -1/2. Places and signs depend on its number alone.
// Inner products are unbiased, with a standard error of at most |x| |y| sqrt(2 / 512).
// Content ids depend on every detail of this.
Matrix Project(const SparseMatrix& matrix);

}  // namespace varibatch
