#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/epochs/distinct/pair_kinds.h"
#include "core/epochs/distinct/table_values.h"

namespace varibatch {

// Two batches that trade rows so that a value that is twice in the first is once in each.
//
// Moving a row may repeat one of its values on the other side, whose holder must then move back,
// and so on. Each row also has a kind, and each side must end with as many of each kind as it had.
// With one attribute, and kinds that have one row on each side, that is a single chain and always
// succeeds: it is the alternating path of Konig's theorem on colouring a bipartite graph's edges.
//
// A place below k is of the first batch, and the next k are of the second. Keeps its memory.
class BatchPair {
 public:
  // It refers to all three.
  BatchPair(const RowLayout& layout, const EpochTable& table,
            const std::vector<TableValues>& values)
      : values_(values), kinds_(layout, table), moved_(2 * table.batch_size) {}

  void Reset(Index first_step, Index second_step, PairKinds::Rule rule);

  // Pairs of places, one of each batch and both of one kind, whose rows are to be swapped. That
  // moves `place` and repeats no value more often than before. Empty if it finds none.
  std::vector<std::pair<Index, Index>> TradesToMove(Index place, Random& random);

 private:
  Index places() const { return std::ssize(moved_); }
  bool StartsInSecond(Index place) const { return place >= places() / 2; }
  bool IsInSecond(Index place) const { return StartsInSecond(place) != (moved_[place] != 0); }
  void Flip(Index place);
  bool Move(Index place);
  bool Displace(Index place, const TableValues& values, int32_t code);
  bool Compensate(Random& random);
  Index Imbalance() const;
  void UndoTo(size_t count);

  const std::vector<TableValues>& values_;
  PairKinds kinds_;
  std::array<Index, 2> steps_{};
  std::vector<uint8_t> moved_;
  std::vector<Index> trail_;
  // The kinds of which the second batch has gained rows, or lost them, and how many.
  std::vector<std::pair<PairKinds::Kind, Index>> gains_;
};

}  // namespace varibatch
