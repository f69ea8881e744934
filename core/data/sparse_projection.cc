#include "core/data/sparse_projection.h"

#include <array>

#include "core/base/random.h"

namespace varibatch {
namespace {

// With one block, two frequent words that collided would be confused entirely.
constexpr Index kBlocks = 4;
constexpr double kScale = 0.5;
constexpr uint64_t kBlockColumns = kProjectedColumns / kBlocks;

}  // namespace

bool IsModestWhenDense(const SparseMatrix& matrix) {
  return matrix.columns <= kProjectedColumns ||
         (matrix.columns <= Matrix::kMostColumns &&
          matrix.rows <= kMostDensifiedValues / matrix.columns);
}

Matrix Project(const SparseMatrix& matrix) {
  Matrix projected = Matrix::Zeros(matrix.rows, kProjectedColumns);
  for (Index row = 0; row < matrix.rows; ++row) {
    std::array<double, kProjectedColumns> sums{};
    for (Index at = matrix.starts[row]; at < matrix.starts[row + 1]; ++at) {
      uint64_t bits = Random(matrix.entry_columns[at]).Bits();
      for (Index block = 0; block < kBlocks; ++block, bits >>= 16) {
        const double factor = (bits & 0x8000) != 0 ? -kScale : kScale;
        sums[(block * kBlockColumns) + (bits % kBlockColumns)] += factor * matrix.values[at];
      }
    }
    std::ranges::copy(sums, projected.Row(row).begin());
  }
  return projected;
}

}  // namespace varibatch
