#pragma once

#include <cstdint>

#include "core/base/types.h"

// The inner loops of exchanging rows between batches; core/methods/epochs/exchange.h has the
// notation. Kernel values are 16-bit integers, which halves the memory traffic and keeps every sum
// exact. Sizes are multiples of 32.
namespace varibatch {

// kernel = round(values * scale), which must fit; sums += kernel.
void QuantizeKernelRow(const float* values, float scale, Index size, int16_t* kernel,
                       int32_t* sums);

// sums += kernel.
void AddKernelRow(const int16_t* kernel, Index size, int32_t* sums);

// In a symmetric matrix with rows `stride` apart, sets the part of rows first to first + 32 that
// lies left of column `first`, from the rows above.
void MirrorKernelRows(Index first, Index stride, int16_t* kernel);

struct SwapSearch {
  // By row b: K(a, b), F_A(b), F_B(b) - K(b, b), and the batch B.
  const int16_t* kernel;
  const int32_t* pull;
  const int32_t* stay;
  const uint8_t* batch;
  // By batch B: F_B(a) - F_A(a) + K(a, a), padded to a multiple of 32.
  const int32_t* move;
  Index batch_count;
  Index size;
};

// The first b that minimises move[batch[b]] + pull[b] - stay[b] - 2 kernel[b], if that is
// negative; otherwise -1.
Index BestSwap(const SwapSearch& search);

struct SwapUpdate {
  // The kernel rows of a, which leaves batch A, and of b, which leaves batch B.
  const int16_t* kernel_a;
  const int16_t* kernel_b;
  int32_t batch_a;
  int32_t batch_b;
  const uint8_t* batch;
  int32_t* pull_a;
  int32_t* pull_b;
  int32_t* stay;
  Index size;
};

// Brings F_A, F_B and the other members' `stay` up to date.
void ApplySwap(const SwapUpdate& update);

}  // namespace varibatch
