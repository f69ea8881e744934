#include "core/base/permutation.h"

#include <bit>
#include <numeric>

namespace varibatch {
namespace {

uint64_t RoundHash(Index half, uint64_t key) {
  const uint64_t x = (static_cast<uint64_t>(half) ^ key) * 0xbf58476d1ce4e5b9;
  return (x ^ (x >> 32)) * 0x94d049bb133111eb;
}

}  // namespace

Permutation::Permutation(Index size, Random random) : size_(size) {
  if (size <= kTableSize) {
    std::iota(table_.begin(), table_.end(), 0);
    random.Shuffle(std::span(table_.data(), size));
    return;
  }
  // The network acts on a grid of high_count_ by 2^low_bits_ cells, which barely exceeds size.
  low_bits_ = std::bit_width(static_cast<uint64_t>(size)) / 2;
  high_count_ = CeilDiv(size, Index{1} << low_bits_);
  rounds_ = size < 4096 ? kMostRounds : 6;
  for (int round = 0; round < rounds_; ++round) keys_[round] = random.Bits();
  rotation_ = random.Below(size);
}

// Several values at once, because one value's rounds form a single chain of multiplications.
template <int kCount>
void Permutation::Encipher(Index* values) const {
  std::array<Index, kCount> high;
  std::array<Index, kCount> low;
  for (int i = 0; i < kCount; ++i) {
    high[i] = values[i] >> low_bits_;
    low[i] = values[i] - (high[i] << low_bits_);
  }
  for (int round = 0; round < rounds_; round += 2) {
    for (int i = 0; i < kCount; ++i) {
      high[i] += ScaleBits(RoundHash(low[i], keys_[round]), high_count_);
      high[i] -= high[i] >= high_count_ ? high_count_ : 0;
      low[i] ^= static_cast<Index>(RoundHash(high[i], keys_[round + 1]) >> (64 - low_bits_));
    }
  }
  for (int i = 0; i < kCount; ++i) values[i] = (high[i] << low_bits_) | low[i];
}

Index Permutation::Settle(Index enciphered) const {
  while (enciphered >= size_) Encipher<1>(&enciphered);
  const Index rotated = enciphered + rotation_;
  return rotated - (rotated >= size_ ? size_ : 0);
}

Index Permutation::operator()(Index position) const {
  if (size_ <= kTableSize) return table_[position];
  Encipher<1>(&position);
  return Settle(position);
}

void Permutation::Fill(Index first, std::span<Index> values) const {
  constexpr int kTogether = 4;
  Index i = 0;
  for (; size_ > kTableSize && i + kTogether <= std::ssize(values); i += kTogether) {
    std::iota(&values[i], &values[i] + kTogether, first + i);
    Encipher<kTogether>(&values[i]);
    for (Index& value : values.subspan(i, kTogether)) value = Settle(value);
  }
  for (; i < std::ssize(values); ++i) values[i] = (*this)(first + i);
}

}  // namespace varibatch
