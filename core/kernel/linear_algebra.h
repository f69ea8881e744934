#pragma once

#include <span>

#include "core/base/buffer.h"

// Small dense problems, in row-major doubles. The only code that includes Eigen, which is built
// for one instruction set so that its results are the same on every CPU.
namespace varibatch {

// The largest square matrix that is decomposed: that takes about a minute and cannot be cancelled.
constexpr Index kLargestDecomposition = 4096;

// The eigenvalues of a positive semi-definite matrix that are not rounding error, largest first.
struct Eigenpairs {
  Buffer<double> values;
  // One row for each value.
  Buffer<double> vectors;
};
Eigenpairs Decompose(const double* matrix, Index size, Index stride);
// Its cost, in the time of that many SIMD multiply-adds.
double DecompositionWork(Index size);

// Replaces `right` with the x of (matrix + ridge I) x = right.
void SolveWithRidge(const double* matrix, Index stride, double ridge, std::span<double> right);

// The same for each of several right sides, one after another, and a positive definite matrix of
// which only the lower triangle is read. It overwrites the matrix.
void SolvePositive(Index size, double* matrix, std::span<double> rights);

// Replaces the lower triangle of a size by size matrix with its inverse, and the rest with zeros.
void InvertLower(Index size, double* matrix);

// Replaces the columns with orthonormal ones that span them, even if they are dependent.
void Orthonormalize(Index rows, Index columns, float* matrix);

}  // namespace varibatch
