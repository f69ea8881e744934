#pragma once

#include <array>
#include <memory>
#include <span>

#include "core/kernel/embedding.h"
#include "core/kernel/points.h"
#include "core/kernel/projection.h"
#include "core/simd/narrow.h"

namespace varibatch {

// Every row's coordinates in a Projection, and the size of the rest. Immutable and thread-safe.
class Sketch {
 public:
  // A packed row takes 52 bytes, not 264, and loses about a hundredth of the variance of its last
  // 32 coordinates. Rows so short that it would save nothing are not packed.
  enum class Form : uint8_t { kFloats, kPacked };
  // For a row that has to be unpacked.
  using Room = std::array<float, Projection::kMostAxes>;

  static std::shared_ptr<const Sketch> Of(const Embedding& embedding, Computation& computation,
                                          Form form = Form::kFloats);
  // One that is not shared.
  static Sketch Build(const RowVectors& vectors, Computation& computation,
                      Form form = Form::kFloats);

  Index dimensions() const { return dimensions_; }
  const float* Row(Index row, Room& room) const {
    if (packed_.empty()) return &coordinates_[row * dimensions_];
    Unpack(packed_[row], grid(), room.data());
    return room.data();
  }
  Projection::Lengths LengthsOf(Index row) const;
  void PrefetchRow(Index row) const;

  // Kernel values among these points treat the rows' tails as orthogonal to each other.
  Points<float> Gather(const Dataset& dataset, std::span<const Index> rows) const;

  auto Fields() {
    return std::tie(dimensions_, coordinates_, lengths_, packed_, centres_, spreads_);
  }

 private:
  PackingGrid grid() const { return {centres_.data(), spreads_.data()}; }
  void ChooseGrid(const Projection& projection, Index rows);

  Index dimensions_ = 0;
  // Either these two, or the three after them.
  Buffer<float> coordinates_;
  Buffer<Projection::Lengths> lengths_;
  Buffer<PackedRow> packed_;
  Buffer<float> centres_;
  Buffer<float> spreads_;
};

inline void Sketch::PrefetchRow(Index row) const {
  if (packed_.empty()) {
    for (Index t = 0; t < dimensions_; t += 16)
      __builtin_prefetch(&coordinates_[row * dimensions_ + t]);
    return;
  }
  __builtin_prefetch(&packed_[row]);
  __builtin_prefetch(&packed_[row].tail);
}

}  // namespace varibatch
