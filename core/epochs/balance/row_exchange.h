#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "core/base/buffer.h"

namespace varibatch {

// Swaps rows between batches to lower the sum of the batches' squared MMDs to any fixed target.
//
// Swaps keep the sum of all rows' features, so up to a constant that objective is the sum of
// K(i, j) over pairs within a batch. With F_A(x) the sum of K(x, i) over the rows i of batch A,
// swapping a in A with b in B changes it by twice
//   F_B(a) - F_A(a) + K(a, a)  +  F_A(b) - F_B(b) + K(b, b)  -  2 K(a, b).
// Each row in turn makes its best swap, if that is negative.
//
// Keeps its memory between runs. Not thread-safe.
class RowExchange {
 public:
  static constexpr Index kMostRows = 4096;

  struct Problem {
    Index batch_count;
    // By row: its batch.
    std::span<const uint8_t> batches;
    // Writes rows first to last of the kernel matrix, from column `first` on, each padded to a
    // multiple of 32 values. Symmetry gives the rest.
    std::function<void(Index first, Index last, float* out)> kernel_rows;
    // No kernel value is larger in magnitude.
    float largest_value;
    // Told of each swap before it is made; returns false to forbid it.
    std::function<bool(Index a, Index b)> swap;
  };

  // What one keeps after a run.
  static Index Bytes(Index rows, Index batch_count);

  void Run(const Problem& problem);

 private:
  void Start(const Problem& problem);
  Index BestPartner(Index a);
  void Swap(Index a, Index b);
  Index kernel_stride() const { return padded_ + 2 * kSkew; }
  int16_t* KernelOf(Index row) { return &kernel_[row * kernel_stride()]; }
  int32_t* SumsOf(Index batch) { return &sums_[batch * (padded_ + kSkew)]; }
  void UpdateStay(Index row) { stay_[row] = SumsOf(batch_[row])[row] - KernelOf(row)[row]; }

  // Keeps a column of the sums, or of the kernel, out of a single cache set.
  static constexpr Index kSkew = 16;

  Index batch_count_ = 0;
  Index padded_ = 0;
  Buffer<float> values_;
  Buffer<int16_t> kernel_;
  Buffer<int32_t> sums_;
  Buffer<int32_t> stay_;
  Buffer<uint8_t> batch_;
  Buffer<int32_t> move_;
};

}  // namespace varibatch
