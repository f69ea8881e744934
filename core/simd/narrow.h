#pragma once

#include <array>
#include <cstdint>

#include "core/base/types.h"

// Numbers that are kept in fewer bits than a float's.
namespace varibatch {

enum class HalfFormat : uint8_t { kFloat16, kBrainFloat16 };

// Exactly, infinities and NaN included.
void WidenHalves(const uint16_t* halves, HalfFormat format, Index size, float* out);

// 64 coordinates, of which the leading half have 8 bits and the others 4.
struct PackedRow {
  static constexpr Index kSize = 64;

  std::array<int8_t, 32> leading;
  // Coordinates 32 + i and 48 + i, each raised by 8.
  std::array<uint8_t, 16> trailing;
  // These two are bfloat16. No coordinate is further from its centre than `reach` spreads.
  uint16_t reach;
  uint16_t tail;
};

// What the rows share, by coordinate. The spreads are positive.
struct PackingGrid {
  const float* centres;
  const float* spreads;
};

// Each takes or gives all 64. Unpack returns the tail.
PackedRow Pack(const float* coordinates, float tail, PackingGrid grid);
float Unpack(const PackedRow& row, PackingGrid grid, float* coordinates);

}  // namespace varibatch
