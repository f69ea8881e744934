#include "core/kernel/linear_algebra.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/QR>

#include "core/base/memory_budget.h"

namespace varibatch {
namespace {

using Eigen::MatrixXd;
using Symmetric = Eigen::Map<const MatrixXd, 0, Eigen::OuterStride<>>;
template <typename T>
using RowMajor = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;

// Relative to the largest eigenvalue, so that the rank does not depend on the features' scale.
// Rounding features to float32 leaves eigenvalues of about 1e-14.
constexpr double kRankTolerance = 1e-12;

}  // namespace

Eigenpairs Decompose(const double* matrix, Index size, Index stride) {
  const auto copies = ReserveMemory(2 * size * size * Index{sizeof(double)});
  const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(
      MatrixXd(Symmetric(matrix, size, size, Eigen::OuterStride<>(stride))));
  const auto& ascending = solver.eigenvalues();
  const Index rank =
      (ascending.array() > std::max(0.0, ascending[size - 1]) * kRankTolerance).count();
  Eigenpairs pairs{Buffer<double>(rank), Buffer<double>(rank, size)};
  for (Index j = 0; j < rank; ++j) {
    pairs.values[j] = ascending[size - 1 - j];
    std::copy_n(&solver.eigenvectors()(0, size - 1 - j), size, &pairs.vectors[j * size]);
  }
  return pairs;
}

double DecompositionWork(Index size) { return 25.0 * size * size * size; }

void SolveWithRidge(const double* matrix, Index stride, double ridge, std::span<double> right) {
  const Index size = std::ssize(right);
  MatrixXd ridged = Symmetric(matrix, size, size, Eigen::OuterStride<>(stride));
  ridged.diagonal().array() += ridge;
  Eigen::Map<Eigen::VectorXd> solution(right.data(), size);
  // LDLT pivots, so it survives a matrix that rounding has made slightly indefinite.
  solution = ridged.ldlt().solve(Eigen::VectorXd(solution));
}

void SolvePositive(Index size, double* matrix, std::span<double> rights) {
  // Its rows are Eigen's columns.
  Eigen::Map<MatrixXd> transposed(matrix, size, size);
  transposed.triangularView<Eigen::StrictlyLower>() = transposed.transpose();
  Eigen::Map<MatrixXd> solutions(rights.data(), size, std::ssize(rights) / size);
  Eigen::LLT<Eigen::Ref<MatrixXd>>(transposed).solveInPlace(solutions);
}

void InvertLower(Index size, double* matrix) {
  const MatrixXd lower = RowMajor<double>(matrix, size, size);
  MatrixXd inverse = MatrixXd::Identity(size, size);
  lower.triangularView<Eigen::Lower>().solveInPlace(inverse);
  RowMajor<double>(matrix, size, size) = inverse;
}

void Orthonormalize(Index rows, Index columns, float* matrix) {
  const Eigen::HouseholderQR<MatrixXd> qr(
      MatrixXd(RowMajor<float>(matrix, rows, columns).cast<double>()));
  MatrixXd basis = MatrixXd::Identity(rows, columns);
  basis.applyOnTheLeft(qr.householderQ());
  RowMajor<float>(matrix, rows, columns) = basis.cast<float>();
}

}  // namespace varibatch
