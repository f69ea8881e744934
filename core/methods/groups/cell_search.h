#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/data/attribute.h"
#include "core/kernel/row_vectors.h"
#include "core/simd/products.h"

namespace varibatch {

// Cuts a cell's rows into groups. The first free row is an anchor, and its group is the free rows
// that are nearest to it, but for these:
//   - those in its hard core, the ball that holds its `hard_core` nearest rows, free or not;
//   - those that are within that ball's radius of another row of the group;
//   - those that share a distinct value with a row of the group.
// Where that leaves too few, the next free rows make up the group. For one thread.
class CellSearch {
 public:
  struct Rules {
    Index hard_core;
    std::span<const Attribute* const> distinct;
  };

  // What one takes at most, which the caller reserves.
  static Index Bytes(Index most_rows, Index dimensions);

  CellSearch(Index most_rows, const RowVectors& vectors, Rules rules);

  const RowVectors& vectors() const { return vectors_; }

  // Returns places in `rows`, group after group. size_after(n) is the size of the group that comes
  // after n rows. The result is valid until the next call.
  std::span<const Index> Group(std::span<const Index> rows,
                               const std::function<Index(Index)>& size_after);

 private:
  void Load(std::span<const Index> rows);
  Index TakeNextFree();
  void Take(Index place);
  // The anchor's dot product with each row. A row that is ruled out gets minus infinity.
  std::span<float> DotsOf(Index anchor);
  // Returns the square of the hard core's radius.
  float RuleOutCore(Index anchor, std::span<float> dots) const;
  void RuleOutAsNearAs(float nearness, std::span<float> dots) const;
  bool RuleOutSharedValue(Index place, std::span<const Index> group, std::span<float> dots) const;
  void AddNeighbors(Index anchor, Index size);

  const RowVectors& vectors_;
  Rules rules_;
  std::span<const Index> rows_;
  Panels<float> panels_;
  // By place: -|x|^2 / 2, so that adding a dot product gives a nearness. The second has minus
  // infinity for rows that are taken.
  std::vector<float> offsets_;
  std::vector<float> free_offsets_;
  Index next_free_ = 0;
  // The likely next anchors, whose products are computed together.
  std::vector<Index> anchors_;
  std::vector<float> dots_;
  std::vector<float> points_;
  std::vector<Index> taken_;
};

}  // namespace varibatch
