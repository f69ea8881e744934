#include "client/reference/train/multiplier.h"

#include <algorithm>

namespace varibatch::train {

void Multiplier::Multiply(Vectors a, Vectors b, float* out) {
  constexpr Index kWidth = Panels<float>::kWidth;
  if (panels_.count() != b.count || panels_.depth() != b.depth) panels_ = {b.count, b.depth};
  if (b.by_column) {
    for (Index t = 0; t < b.depth; ++t) {
      for (Index j = 0; j < b.count; j += kWidth) {
        std::copy_n(b.data + t * b.count + j, std::min(kWidth, b.count - j), &panels_.at(j, t));
      }
    }
  } else {
    for (Index j = 0; j < b.count; ++j) panels_.Set(j, b.data + j * b.depth);
  }
  Products(a.strided(), a.count, panels_, padded_.Reserve(a.count * panels_.padded()));
  for (Index i = 0; i < a.count; ++i) {
    std::copy_n(&padded_[i * panels_.padded()], b.count, out + i * b.count);
  }
}

}  // namespace varibatch::train
