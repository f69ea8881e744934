#pragma once

#include "core/simd/products.h"

namespace varibatch::train {

// A matrix's rows, or with Transposed() its columns, as vectors to multiply.
struct Vectors {
  const float* data;
  Index count;
  Index depth;
  bool by_column = false;

  Vectors Transposed() const { return {data, depth, count, !by_column}; }
  Strided<float> strided() const {
    return by_column ? Strided<float>{data, 1, count} : Strided<float>{data, depth, 1};
  }
};

// Products of unpadded matrices. Keeps its scratch space between calls.
class Multiplier {
 public:
  // out[i * b.count + j] = a_i . b_j.
  void Multiply(Vectors a, Vectors b, float* out);

 private:
  Panels<float> panels_;
  Buffer<float> padded_;
};

}  // namespace varibatch::train
