#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/buffer.h"
#include "core/base/random.h"

namespace varibatch {

// The first stage of a k-DPP (Kulesza and Taskar, ICML 2011): a set of eigenvectors, with
// probability proportional to the product of their eigenvalues.
//
// The elementary symmetric polynomials e_l of the first n values overflow for large l, but the
// ratios R(n, l) = e_l / e_(l-1) lie on the values' own scale, and follow
//   R(n, l) = (R(n-1, l) + v_n) / (1 + v_n / R(n-1, l-1)).
class EigenvectorChoice {
 public:
  // `size` is at most the number of values, which are positive.
  EigenvectorChoice(std::span<const double> values, Index size);

  // In descending order.
  void Draw(Random& random, std::span<int32_t> chosen) const;
  // Each eigenvector's probability of being chosen.
  std::vector<double> Marginals() const;

 private:
  // The probability of taking value n when `left` are still to be chosen from values 0 to n.
  double Taking(Index n, Index left) const { return taking_[(left - 1) * count_ + n]; }

  Index count_;
  Index size_;
  Buffer<double> taking_;
};

}  // namespace varibatch
