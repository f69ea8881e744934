#include "core/methods/repulsive/eigenvector_choice.h"

#include <limits>

namespace varibatch {

EigenvectorChoice::EigenvectorChoice(std::span<const double> values, Index size)
    : count_(std::ssize(values)), size_(size), taking_(size, count_) {
  std::vector<double> ratios(size + 1);
  ratios[0] = std::numeric_limits<double>::infinity();
  for (Index n = 0; n < count_; ++n) {
    for (Index left = std::min(size, n + 1); left >= 1; --left) {
      taking_[(left - 1) * count_ + n] = values[n] / (ratios[left] + values[n]);
      ratios[left] = (ratios[left] + values[n]) / (1 + values[n] / ratios[left - 1]);
    }
  }
}

void EigenvectorChoice::Draw(Random& random, std::span<int32_t> chosen) const {
  for (Index n = count_ - 1, left = size_; left > 0; --n) {
    if (random.Unit() < Taking(n, left)) chosen[size_ - left--] = static_cast<int32_t>(n);
  }
}

std::vector<double> EigenvectorChoice::Marginals() const {
  std::vector<double> marginals(count_);
  // By how many are left to choose: the probability of that.
  std::vector<double> state(size_ + 1);
  state[size_] = 1;
  for (Index n = count_ - 1; n >= 0; --n) {
    for (Index left = 1; left <= size_; ++left) {
      const double taken = state[left] * Taking(n, left);
      marginals[n] += taken;
      state[left] -= taken;
      state[left - 1] += taken;
    }
  }
  return marginals;
}

}  // namespace varibatch
