#pragma once

#include <memory>
#include <span>

#include "core/kernel/embedding.h"
#include "core/kernel/points.h"
#include "core/kernel/row_vectors.h"

namespace varibatch {

// Every row's coordinates along an embedding's leading principal axes, and the size of the rest.
// An embedding with no more dimensions than a sketch is kept whole.
struct Sketch {
  static constexpr Index kDimensions = 64;

  struct Lengths {
    // Of the whole row.
    float squared;
    // At least the length of what the coordinates leave out.
    float tail;
  };

  static std::shared_ptr<const Sketch> Of(const Embedding& embedding, Job& job);
  // One that is not shared.
  static Sketch Build(const RowVectors& vectors, Job& job);

  const float* Row(Index row) const { return &coordinates[row * dimensions]; }
  void PrefetchRow(Index row) const;
  // The row and its lengths.
  void Prefetch(Index row) const;

  // Kernel values among these points treat the rows' tails as orthogonal to each other.
  Points<float> Gather(const Dataset& dataset, std::span<const Index> rows) const;

  auto Fields() { return std::tie(dimensions, coordinates, lengths); }

  Index dimensions = 0;
  Buffer<float> coordinates;
  Buffer<Lengths> lengths;
};

inline void Sketch::PrefetchRow(Index row) const {
  for (Index t = 0; t < dimensions; t += 16) __builtin_prefetch(Row(row) + t);
}

inline void Sketch::Prefetch(Index row) const {
  PrefetchRow(row);
  __builtin_prefetch(&lengths[row]);
}

}  // namespace varibatch
