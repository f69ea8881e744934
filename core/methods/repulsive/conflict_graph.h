#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "core/kernel/kernel.h"
#include "core/methods/repulsive/darts.h"

namespace varibatch {

// For a small dataset, one bit for each pair of rows: whether they lie within the radius. A dart
// then costs one lookup.
struct ConflictGraph {
  // Whether the graph takes at most 32 MiB and a second or two.
  static bool Suits(const Kernel& kernel);
  static std::shared_ptr<const ConflictGraph> Of(const Kernel& kernel, double radius,
                                                 Computation& computation);

  // Sets the first of `rows` to accepted darts, and returns how many.
  Index Throw(const Darts& darts, Random& random, std::span<Index> rows) const;

  auto Fields() { return std::tie(words, bits); }

  // For each row. A row conflicts with itself.
  Index words = 0;
  Buffer<uint64_t> bits;
};

}  // namespace varibatch
