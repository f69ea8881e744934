#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "core/base/types.h"

namespace varibatch::train {

// Turns logits into probabilities, and returns the cross-entropy for the class `truth`.
inline double Softmax(std::span<float> logits, Index truth) {
  const float largest = std::ranges::max(logits);
  const float shortfall = largest - logits[truth];
  float sum = 0;
  for (float& value : logits) sum += value = std::exp(value - largest);
  for (float& value : logits) value /= sum;
  return std::log(sum) + shortfall;
}

}  // namespace varibatch::train
