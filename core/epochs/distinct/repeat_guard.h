#pragma once

#include <span>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "core/data/attribute.h"
#include "core/steps/batches.h"

namespace varibatch {

// Lets batches exchange rows so that none gets a row, or a distinct value, twice. A slot is a place
// in Batches::indices.
class RepeatGuard {
 public:
  // What one takes at most. Few rows come twice, but any number of values may.
  static Index Bytes(Index slots, Index distinct) { return slots * (12 + 56 * distinct); }

  RepeatGuard(std::span<const Attribute* const> distinct, Batches& batches);

  // Swaps the rows of one batch's slots with those of another's, or returns false.
  bool Swap(std::span<const Index> first, std::span<const Index> second);

 private:
  // Calls visit(value) for each thing that `row` holds.
  template <typename Visit>
  void ForEachValue(Index row, const Visit& visit) const;
  // Calls visit(key) for those of them that another row may hold too, in the batch of `slot`.
  template <typename Visit>
  void ForEachHeld(Index slot, Index row, const Visit& visit) const;
  size_t BitOf(Index value) const;

  std::span<const Attribute* const> distinct_;
  std::span<Index> rows_;
  Index batch_size_;
  // By a hash of the value. Most values come once, and need no look-up.
  std::vector<bool> may_repeat_;
  absl::flat_hash_set<std::pair<Index, Index>> held_;
};

}  // namespace varibatch
