#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "core/kernel/points.h"

namespace varibatch {

// The Cholesky factor of the kernel among some points, grown one pivot at a time. In the terms of
// a Gaussian process, Variance is the posterior variance given the pivots so far.
template <typename T>
class IncrementalCholesky {
 public:
  // `points` outlives this.
  IncrementalCholesky(const KernelForm& form, const Points<T>& points, Index most_pivots)
      : form_(form),
        points_(points),
        factor_(points.count(), most_pivots),
        prior_(points.padded()),
        explained_(points.padded()),
        column_(points.padded()),
        overlap_(points.padded()) {
    for (Index i = 0; i < points.count(); ++i) prior_[i] = points.Diagonal(form, i);
  }

  T Variance(Index i) const { return prior_[i] - explained_[i]; }
  // Whether point i adds a direction to the pivots', rather than rounding error.
  bool Independent(Index i) const {
    constexpr T kTolerance = std::is_same_v<T, float> ? 1e-5 : 1e-10;
    return Variance(i) > kTolerance * prior_[i];
  }
  const Buffer<T>& explained() const { return explained_; }
  T Factor(Index i, Index column) const { return factor_.at(i, column); }

  // Adds an independent point as the next pivot, and returns the factor's new column.
  const Buffer<T>& Add(Index pivot) {
    constexpr Index kWidth = Panels<T>::kWidth;
    const T inverse = 1 / std::sqrt(Variance(pivot));
    KernelRow(form_, points_, pivot, column_.data());
    Products(factor_.From(pivot), 1, factor_, {0, factor_.count(), pivots_}, overlap_.data(), 0);
    for (Index first = 0; first < points_.count(); first += kWidth) {
      T* stored = &factor_.at(first, pivots_);
#pragma omp simd
      for (Index j = 0; j < kWidth; ++j) {
        const T value = (column_[first + j] - overlap_[first + j]) * inverse;
        column_[first + j] = stored[j] = value;
        explained_[first + j] += value * value;
      }
    }
    explained_[pivot] = prior_[pivot];
    ++pivots_;
    return column_;
  }

 private:
  KernelForm form_;
  const Points<T>& points_;
  Index pivots_ = 0;
  Panels<T> factor_;
  Buffer<T> prior_;
  Buffer<T> explained_;
  Buffer<T> column_;
  Buffer<T> overlap_;
};

}  // namespace varibatch
