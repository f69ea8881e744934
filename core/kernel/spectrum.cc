#include "core/kernel/spectrum.h"

#include <cmath>

#include "core/kernel/factor.h"
#include "core/kernel/linear_algebra.h"
#include "core/kernel/points.h"

namespace varibatch {
namespace {

// The largest matrix that is decomposed for the sake of exactness alone: a few seconds' work.
constexpr Index kMostExact = 2048;
constexpr Index kSpectrumBlockRows = 192;
constexpr std::string_view kRemedy = "use kdpp_coreset, fewer rows or a smaller batch";

double RootWeight(std::span<const double> weights, Index i) {
  return weights.empty() ? 1 : std::sqrt(weights[i]);
}

Buffer<double> WeightedRows(const Matrix& factor, std::span<const double> weights, Index first,
                            Index last) {
  Buffer<double> block(last - first, factor.columns);
  double* out = block.data();
  for (Index row = first; row < last; ++row) {
    const double root = RootWeight(weights, row);
    for (const float value : factor.Row(row)) *out++ = root * value;
  }
  return block;
}

// F^T F, whose eigenvalues are those of F F^T.
Eigenpairs DecomposeDual(const Matrix& factor, std::span<const double> weights,
                         Computation& computation) {
  constexpr Index kParts = 4;
  constexpr Index kStrip = 48;
  const Index width = factor.columns;
  const Index stride = RoundUp(width, Panels<double>::kWidth);
  const Index part = CeilDiv(factor.rows, kParts);
  Buffer<double> sums(kParts * width, stride);
  computation.ParallelFor(
      "forming the dual kernel", factor.rows, part, [&](Index begin, Index end) {
        double* sum = &sums[begin / part * width * stride];
        Buffer<double> products(kStrip, stride);
        for (Index first = begin; first < end; first += kSpectrumBlockRows) {
          computation.ThrowIfCancelled();
          const Index count = std::min(kSpectrumBlockRows, end - first);
          const Buffer<double> block = WeightedRows(factor, weights, first, first + count);
          const Panels<double> columns(width, count, Strided<double>{block.data(), 1, width});
          // The upper triangle is all that Decompose reads.
          for (Index top = 0; top < width; top += kStrip) {
            const Index height = std::min(kStrip, width - top);
            Products({&block[top], 1, width}, height, columns, {top, width, count}, &products[top],
                     stride);
            for (Index i = 0; i < height; ++i) {
#pragma omp simd
              for (Index j = top; j < width; ++j)
                sum[(top + i) * stride + j] += products[i * stride + j];
            }
          }
        }
      });
  for (Index i = width * stride; i < sums.size(); ++i) sums[i % (width * stride)] += sums[i];
  return Decompose(sums.data(), width, stride);
}

Spectrum OfFactor(Factor factor, std::span<const double> weights, Computation& computation) {
  const Index rows = factor.vectors.rows;
  const Index width = factor.vectors.columns;
  Eigenpairs dual = DecomposeDual(factor.vectors, weights, computation);
  const Index rank = dual.values.size();
  for (Index i = 0; i < dual.vectors.size(); ++i)
    dual.vectors[i] /= std::sqrt(dual.values[i / width]);
  const Panels<double> lift(rank, width, Strided<double>{dual.vectors.data(), width});
  Spectrum spectrum{rows, std::move(dual.values), Buffer<float>(rows, rank),
                    factor.trace_error.value_or(-1)};
  if (rank == 0) return spectrum;
  computation.ParallelFor(
      "computing eigenvectors", rows, kSpectrumBlockRows, [&](Index first, Index last) {
        const Buffer<double> block = WeightedRows(factor.vectors, weights, first, last);
        Buffer<double> lifted(last - first, lift.padded());
        Products<double>({block.data(), width}, last - first, lift, lifted.data());
        for (Index row = first; row < last; ++row) {
          std::copy_n(&lifted[(row - first) * lift.padded()], rank, &spectrum.vectors[row * rank]);
        }
      });
  return spectrum;
}

bool HasNarrowFactor(const Kernel& kernel) {
  const Index narrow = std::min(kMostExact, kernel.dataset().rows());
  return Factor::ExactWidth(kernel).value_or(narrow + 1) <= narrow;
}

}  // namespace

bool Spectrum::IsExact(const Kernel& kernel) {
  return HasNarrowFactor(kernel) || kernel.dataset().rows() <= kMostExact;
}

Spectrum Spectrum::Of(const Kernel& kernel, std::span<const double> weights, Index width,
                      Computation& computation) {
  const Index rows = kernel.dataset().rows();
  if (HasNarrowFactor(kernel)) {
    width = Factor::ExactWidth(kernel).value_or(0);
  } else if (rows <= std::max(kMostExact, width)) {
    return OfRows(kernel, Iota(rows), weights, computation);
  }
  computation.RequireWork(3.0 * rows * width * width + DecompositionWork(width), kRemedy);
  return OfFactor(Factor::Of(kernel, width, computation), weights, computation);
}

Spectrum Spectrum::OfRows(const Kernel& kernel, std::span<const Index> rows,
                          std::span<const double> weights, Computation& computation) {
  const Index count = std::ssize(rows);
  computation.RequireWork(2 * kernel.work() * count * count + DecompositionWork(count), kRemedy);
  const Points<double> points(kernel.embedding(), rows);
  Buffer<double> matrix(count, points.padded());
  computation.ParallelFor("decomposing the kernel", count, 64, [&](Index first, Index last) {
    KernelRows(kernel.form(), PointRange(points, first, last), PointRange(points),
               &matrix[first * points.padded()]);
    for (Index i = first; i < last; ++i) {
      for (Index j = 0; j < count; ++j) {
        matrix[i * points.padded() + j] *= RootWeight(weights, i) * RootWeight(weights, j);
      }
    }
  });
  Eigenpairs pairs = Decompose(matrix.data(), count, points.padded());
  const Index rank = pairs.values.size();
  Spectrum spectrum{count, std::move(pairs.values), Buffer<float>(count, rank)};
  for (Index i = 0; i < count; ++i) {
    // Rounding must not give a probability to a row that has none.
    if (matrix[i * points.padded() + i] == 0) continue;
    for (Index j = 0; j < rank; ++j) {
      spectrum.vectors[i * rank + j] = static_cast<float>(pairs.vectors[j * count + i]);
    }
  }
  return spectrum;
}

}  // namespace varibatch
