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
  static constexpr Index kLargestSize = Index{1} << 31;

  // A Feistel network on a grid of high_count by 2^low_bits cells, which barely exceeds the size.
  struct Network {
    int low_bits = 0;
    uint32_t high_count = 0;
    int rounds = 0;
    std::array<uint32_t, 12> keys{};
  };

  Permutation(Index size, Random random);

  Index operator()(Index position) const;
  // The values at first, first + 1, ...; many times faster than one at a time.
  void Fill(Index first, std::span<Index> values) const;

 private:
  static constexpr Index kTableSize = 32;

  Index size_;
  Index rotation_ = 0;
  // A Feistel network mixes a few bits poorly, so the smallest sizes are shuffled outright.
  std::array<uint8_t, kTableSize> table_{};
  Network network_;
};

}  // namespace varibatch
