#pragma once

#include <array>
#include <cstdint>

#include "core/simd/screening.h"

// Settles whether two rows conflict from small integers, wherever a proven bound on the error
// allows.
//
// A row x is A s + r, with orthonormal axes A. So x.y is s_x.s_y + r_x.r_y. The first term comes
// from 16-bit coordinates, and by Cauchy-Schwarz the second lies within the product of the |r|.
// Where that leaves a doubt, the second is computed from 7-bit values, whose errors e bound its own
// by e_x |r_y| + e_y |r_x| + e_x e_y.
namespace varibatch {

// The rest, r, follows it in memory, in a multiple of 64 bytes. Each is its value raised by 64.
struct alignas(64) DartCode {
  static constexpr Index kCoordinates = 64;

  const uint8_t* rest() const { return reinterpret_cast<const uint8_t*>(this + 1); }

  std::array<int16_t, kCoordinates> coordinates;
  // What 1 stands for in them, the whole row's squared length, and at least |r|.
  float unit;
  float norm;
  float tail;
  // For the rest: what 1 stands for, at least e, and the sum of the values.
  float rest_unit;
  float rest_error;
  int32_t rest_sum;
};

// Sets all but the rest. `norm` and `tail` are as above.
void EncodeCoordinates(const float* coordinates, Index size, float norm, float tail,
                       DartCode& code);
// The rest is row - projected. `padded` bytes are written.
void EncodeRest(const float* row, const float* projected, Index size, Index padded, DartCode& code);

// 32 accepted rows, side by side.
struct alignas(64) DartPanel {
  static constexpr Index kWidth = 32;

  void Set(Index lane, const DartCode& code, float row_class);

  // By pair of coordinates, and then by row.
  std::array<int16_t, DartCode::kCoordinates * kWidth> coordinates;
  std::array<float, kWidth> units;
  std::array<float, kWidth> norms;
  std::array<float, kWidth> tails;
  std::array<float, kWidth> classes;
  std::array<const DartCode*, kWidth> codes;
  // Of the dart in hand: its squared distance by the coordinates less the limit, and the rows that
  // it may conflict with.
  std::array<float, kWidth> excess;
  uint32_t doubts;
};

struct DartTest {
  const DartCode& dart;
  float row_class;
  ConflictLimits limits;
  // Of the coordinates that are in use, and of a rest. The latter is 0 if rows have none.
  Index pairs;
  Index rest_bytes;
};

// False if the dart conflicts for certain with one of the first `count` rows. Otherwise sets each
// panel's doubts to those that only the full rows can settle.
bool MayFit(const DartTest& test, DartPanel* panels, Index count);

}  // namespace varibatch
