#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "core/base/types.h"

namespace varibatch {

// A bijection on 64 bits in which every input bit affects every output bit (SplitMix64's).
constexpr uint64_t Mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Maps 64 random bits to [0, bound), with a bias below bound / 2^64.
constexpr Index ScaleBits(uint64_t bits, Index bound) {
  return static_cast<Index>((static_cast<__uint128_t>(bits) * static_cast<uint64_t>(bound)) >> 64);
}

// A counter-based generator: draw n is a hash of (key, n), the same on every build and machine.
class Random {
 public:
  explicit Random(uint64_t seed) : key_(Mix(seed + kStride)) {}

  // An independent generator named by `label`, however much has been drawn from this one.
  Random Fork(uint64_t label) const { return Random(key_ ^ Mix(label ^ kForkSalt)); }

  // The key enters twice, so that no generator is a shifted copy of another.
  uint64_t Bits() { return Mix(Mix(key_ + (++counter_ * kStride)) ^ key_); }
  Index Below(Index bound) { return ScaleBits(Bits(), bound); }
  // Uniform on [0, 1).
  double Unit() { return static_cast<double>(Bits() >> 11) * 0x1p-53; }

  template <typename T>
  void Shuffle(std::span<T> values) {
    for (Index i = std::ssize(values); i > 1; --i) std::swap(values[i - 1], values[Below(i)]);
  }

 private:
  static constexpr uint64_t kStride = 0x9e3779b97f4a7c15;
  static constexpr uint64_t kForkSalt = 0x5851f42d4c957f2d;

  uint64_t key_;
  uint64_t counter_ = 0;
};

}  // namespace varibatch
