#include "core/simd/permutation.h"

#include <algorithm>
#include <bit>
#include <numeric>

// clang-format off
#include "core/simd/targets.h"
#define HWY_TARGET_INCLUDE "core/simd/permutation.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace varibatch::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Words = hn::ScalableTag<uint32_t>;
constexpr Index kLanes = hn::MaxLanes(Words());

// 16 well-mixed bits.
HWY_INLINE hn::Vec<Words> RoundHash(hn::Vec<Words> half, uint32_t key) {
  const Words d;
  const auto x = hn::Mul(hn::Xor(half, hn::Set(d, key)), hn::Set(d, 0x7feb352d));
  return hn::ShiftRight<16>(hn::Mul(hn::Xor(x, hn::ShiftRight<15>(x)), hn::Set(d, 0x846ca68b)));
}

// Reduces values below twice the modulus.
HWY_INLINE hn::Vec<Words> Wrap(hn::Vec<Words> values, hn::Vec<Words> modulus) {
  return hn::Min(values, hn::Sub(values, modulus));
}

// Several vectors at once, because one's rounds form a single chain of multiplications.
template <int kCount>
HWY_INLINE void Encipher(const Permutation::Network& network, hn::Vec<Words>* values) {
  const Words d;
  const auto high_count = hn::Set(d, network.high_count);
  const auto low_mask = hn::Set(d, (1U << network.low_bits) - 1);
  hn::Vec<Words> high[kCount];
#pragma GCC unroll 4
  for (int i = 0; i < kCount; ++i) {
    high[i] = hn::ShiftRightSame(values[i], network.low_bits);
    values[i] = hn::And(values[i], low_mask);
  }
  for (int round = 0; round < network.rounds; round += 2) {
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) {
      const auto step = hn::Mul(RoundHash(values[i], network.keys[round]), high_count);
      high[i] = Wrap(hn::Add(high[i], hn::ShiftRight<16>(step)), high_count);
      values[i] =
          hn::Xor(values[i], hn::And(RoundHash(high[i], network.keys[round + 1]), low_mask));
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kCount; ++i) {
    values[i] = hn::Or(hn::ShiftLeftSame(high[i], network.low_bits), values[i]);
  }
}

template <int kCount>
HWY_INLINE void FillVectors(const Permutation::Network& network, Index size, Index rotation,
                            Index first, std::span<Index> out) {
  const Words d;
  const auto limit = hn::Set(d, static_cast<uint32_t>(size));
  hn::Vec<Words> values[kCount];
  for (int i = 0; i < kCount; ++i) {
    values[i] =
        hn::Min(hn::Iota(d, first + i * kLanes), hn::Set(d, static_cast<uint32_t>(size - 1)));
  }
  Encipher<kCount>(network, values);
  HWY_ALIGN uint32_t words[kCount * kLanes];
  for (int i = 0; i < kCount; ++i) {
    // A cell beyond the size goes through the network again until it lands inside.
    while (!hn::AllTrue(d, hn::Lt(values[i], limit))) {
      auto again = values[i];
      Encipher<1>(network, &again);
      values[i] = hn::IfThenElse(hn::Lt(values[i], limit), values[i], again);
    }
    const auto rotated = hn::Add(values[i], hn::Set(d, static_cast<uint32_t>(rotation)));
    hn::Store(Wrap(rotated, limit), d, words + i * kLanes);
  }
#pragma omp simd
  for (size_t i = 0; i < out.size(); ++i) out[i] = words[i];
}

void FillLanes(const Permutation::Network& network, Index size, Index rotation, Index first,
               std::span<Index> out) {
  for (Index done = 0; done < std::ssize(out); done += 4 * kLanes) {
    const auto part = out.subspan(done, std::min(4 * kLanes, std::ssize(out) - done));
    if (std::ssize(part) <= kLanes) {
      FillVectors<1>(network, size, rotation, first + done, part);
    } else {
      FillVectors<4>(network, size, rotation, first + done, part);
    }
  }
}

}  // namespace varibatch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace varibatch {

HWY_EXPORT(FillLanes);

Permutation::Permutation(Index size, Random random) : size_(size) {
  if (size <= kTableSize) {
    std::iota(table_.begin(), table_.end(), 0);
    random.Shuffle(std::span(table_.data(), size));
    return;
  }
  network_.low_bits = std::bit_width(static_cast<uint64_t>(size)) / 2;
  network_.high_count = static_cast<uint32_t>(CeilDiv(size, Index{1} << network_.low_bits));
  network_.rounds = size < 4096 ? 12 : 6;
  for (int round = 0; round < network_.rounds; ++round) {
    network_.keys[round] = static_cast<uint32_t>(random.Bits());
  }
  rotation_ = random.Below(size);
}

Index Permutation::operator()(Index position) const {
  Index value = 0;
  Fill(position, {&value, 1});
  return value;
}

void Permutation::Fill(Index first, std::span<Index> values) const {
  if (size_ <= kTableSize) {
    std::copy_n(table_.begin() + first, values.size(), values.begin());
  } else {
    HWY_DYNAMIC_DISPATCH(FillLanes)(network_, size_, rotation_, first, values);
  }
}

}  // namespace varibatch
#endif
