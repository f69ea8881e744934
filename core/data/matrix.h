#pragma once

#include <span>

#include "core/base/buffer.h"
#include "core/simd/narrow.h"

namespace varibatch {

// Dense features, row after row.
struct Matrix {
  static constexpr Index kMostColumns = Index{1} << 20;

  // All zeros. Refuses a shape that is empty or too wide, or that memory cannot hold.
  static Matrix Zeros(Index rows, Index columns);
  static void CheckShape(Index rows, Index columns);

  // Writes `count` values from the `first` on, however they are kept.
  void Read(Index first, Index count, float* out) const;
  // They are written to `room` only if they are not kept as floats.
  std::span<const float> View(Index first, Index count, float* room) const {
    if (halves.empty()) return values.Slice(first, first + count);
    Read(first, count, room);
    return {room, room + count};
  }
  std::span<const float> Row(Index i, float* room) const {
    return View(i * columns, columns, room);
  }

  // Call it for scattered rows before reading them. If they are on disk, it fetches their own
  // pages, all at once. A fault would fetch hundreds of kilobytes around each, one after another.
  void PageIn(Index row) const;

  Matrix AsFloats() &&;

  // These two need `values`.
  std::span<const float> Row(Index i) const { return values.Slice(i * columns, (i + 1) * columns); }
  std::span<float> Row(Index i) { return values.Slice(i * columns, (i + 1) * columns); }

  // Refuses NaN and infinity, naming the first one's row and column.
  void CheckFinite() const;
  // The same for values that were read from the `first` on.
  void CheckFinite(Index first, std::span<const float> block) const;

  Index rows = 0;
  Index columns = 0;
  Buffer<float> values;
  // In place of `values`, for a mapped file of 16-bit features; see DatasetSource::keep_halves.
  Buffer<uint16_t> halves{};
  HalfFormat half_format = HalfFormat::kFloat16;
};

// Refuses one value as CheckFinite does.
void RequireFinite(float value, Index row, Index column);

}  // namespace varibatch
