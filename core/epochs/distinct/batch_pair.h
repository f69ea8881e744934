#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/random.h"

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
  // Makes room for `kinds()` and `values()`, which the caller then sets by place.
  void Reset(Index batch_size, Index attributes);
  std::span<Index> kinds() { return kinds_; }
  std::span<int32_t> values(Index attribute) {
    return std::span(values_).subspan(attribute * places(), places());
  }

  // Pairs of places, one of each batch and both of one kind, whose rows are to be swapped. That
  // moves `place` and repeats no value more often than before. Empty if it finds none.
  std::vector<std::pair<Index, Index>> TradesToMove(Index place, Random& random);

 private:
  Index places() const { return std::ssize(kinds_); }
  bool StartsInSecond(Index place) const { return place >= places() / 2; }
  bool IsInSecond(Index place) const { return StartsInSecond(place) != (moved_[place] != 0); }
  void Flip(Index place);
  bool Move(Index place);
  bool Displace(Index place, Index attribute);
  bool Compensate(Random& random);
  Index Imbalance() const;
  void UndoTo(size_t count);

  std::vector<Index> kinds_;
  std::vector<int32_t> values_;
  std::vector<uint8_t> moved_;
  std::vector<Index> trail_;
  // The kinds of which the second batch has gained rows, or lost them, and how many.
  std::vector<std::pair<Index, Index>> gains_;
};

}  // namespace varibatch
