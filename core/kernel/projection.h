#pragma once

#include <functional>

#include "core/kernel/row_vectors.h"
#include "core/simd/products.h"

namespace varibatch {

// Roughly the leading `count` axes, in order. It is a multiple of the panels' width.
Panels<float> PrincipalAxes(const RowVectors& vectors, Index count, Computation& computation);

// Takes rows onto their leading principal axes. Rows with no more dimensions than there are axes
// are kept whole. Immutable and thread-safe; `vectors` outlives it.
class Projection {
 public:
  static constexpr Index kMostAxes = 64;

  // Some rows, one after another, whole and as coordinates. A visitor may change the former.
  struct Block {
    Index first;
    Index count;
    float* rows;
    const float* coordinates;
  };
  struct Lengths {
    // Of the whole row.
    float squared;
    // At least the length of what the coordinates leave out.
    float tail;
  };
  using Visit = std::function<void(const Block&)>;

  Projection(const RowVectors& vectors, Computation& computation);

  Index dimensions() const { return std::min(kMostAxes, vectors_.dimensions); }
  bool is_whole() const { return vectors_.dimensions <= kMostAxes; }
  // Each axis has the rows' dimensions. Empty if whole.
  const Panels<float>& axes() const { return axes_; }

  // Visits every row, on several threads at once.
  void ForEachBlock(Computation& computation, const Visit& visit) const;
  // Visits `count` rows from all over the dataset. A block's `first` counts those.
  void ForEachBlockOfSample(Index count, const Visit& visit) const;

  // Of a block's row i.
  Lengths Measure(const Block& block, Index i) const;

 private:
  void Project(Index begin, Index end, const std::function<Index(Index)>& row_at,
               const Visit& visit) const;

  const RowVectors& vectors_;
  Panels<float> axes_;
};

}  // namespace varibatch
