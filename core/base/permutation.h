#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/base/random.h"

namespace varibatch {

// A random permutation of [0, size) that is evaluated at any position in constant time and never
// stored. Each position's value is exactly uniform.
class Permutation {
 public:
  Permutation(Index size, Random random);

  Index operator()(Index position) const;
  // The values at first, first + 1, ...; several times faster than one at a time.
  void Fill(Index first, std::span<Index> values) const;

 private:
  static constexpr Index kTableSize = 32;
  static constexpr int kMostRounds = 12;

  template <int kCount>
  void Encipher(Index* values) const;
  Index Settle(Index enciphered) const;

  Index size_;
  Index rotation_ = 0;
  // A Feistel network mixes a few bits poorly, so the smallest sizes are shuffled outright.
  std::array<uint8_t, kTableSize> table_{};
  int low_bits_ = 0;
  Index high_count_ = 0;
  int rounds_ = 0;
  std::array<uint64_t, kMostRounds> keys_{};
};

}  // namespace varibatch
