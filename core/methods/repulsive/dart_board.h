#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "core/kernel/kernel.h"
#include "core/kernel/sketch.h"
#include "core/methods/repulsive/darts.h"

namespace varibatch {

// Throws darts at a dataset of any size. The sketch settles most pairs, for a volley of darts at a
// time, and the full rows settle the rest, so the outcome is that of testing every pair in full.
// Scratch space for one thread; what it is given outlives it.
class DartBoard {
 public:
  static Index Bytes(const Kernel& kernel, Index batch_size) {
    return Points<float>::Bytes(batch_size,
                                kernel.embedding().dimensions() + 2 * Sketch::kDimensions);
  }

  DartBoard(const Kernel& kernel, const Sketch& sketch, ConflictLimits limits, Index batch_size);

  // Sets the first of `rows` to accepted darts, and returns how many.
  Index Throw(const Darts& darts, Random& random, std::span<Index> rows);

 private:
  static constexpr Index kVolley = 48;
  static constexpr Index kWidth = Panels<float>::kWidth;

  struct Dart {
    Index row;
    RowBounds<float> bounds;
    // By panel of accepted rows: those that the sketch could not clear.
    uint32_t* doubts;
  };

  Index ScreenVolley(const std::array<Index, kVolley>& rows);
  bool Screen(const Dart& dart, Index panel, const float* dots) const;
  bool Fits(const Dart& dart, Index screened);
  void Accept(const Dart& dart);

  const Kernel& kernel_;
  const Sketch& sketch_;
  ConflictLimits limits_;
  Index panels_;

  Index count_ = 0;
  absl::flat_hash_set<Index> accepted_;
  Panels<float> sketches_;
  Buffer<float> vectors_;
  std::vector<float> norms_;
  std::vector<float> tails_;
  std::vector<float> classes_;

  std::array<Dart, kVolley> volley_{};
  std::vector<float> volley_sketches_;
  std::vector<uint32_t> doubts_;
  std::array<float, kVolley * kWidth> dots_{};
};

}  // namespace varibatch
