#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/kernel/factor.h"

namespace varibatch {

// A kernel matrix whose rows and columns sum to 0, which is all that MMD and HSIC depend on.
// Exact for a small dataset; otherwise the product of a factor with its transpose.
class CentredKernel {
 public:
  CentredKernel(const Kernel& kernel, Index width, Computation& computation);

  struct GroupSums {
    // Over the pairs of rows in the group, each row with itself included, and over those alone.
    double pairs = 0;
    double diagonal = 0;
  };
  // Row i is in group groups[permutation[i]].
  std::vector<GroupSums> SumWithin(std::span<const int32_t> groups, Index group_count,
                                   std::span<const Index> permutation) const;
  double SumWithinWork() const {
    return 10.0 * rows_ * (exact() ? rows_ : factor_.vectors.columns);
  }

  // The sum over i and j of this(i, j) * other(permutation[i], permutation[j]).
  double InnerProduct(const CentredKernel& other, std::span<const Index> permutation) const;
  double InnerProductWork(const CentredKernel& other) const;

  std::optional<double> trace_error() const { return factor_.trace_error; }
  // For an estimator's name.
  std::string Describe() const;

 private:
  bool exact() const { return !matrix_.empty(); }

  Index rows_;
  Index stride_ = 0;
  Buffer<double> matrix_;
  Factor factor_;
  Buffer<double> diagonal_;
};

}  // namespace varibatch
