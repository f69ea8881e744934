#pragma once

#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/epochs/layout/row_layout.h"

namespace varibatch {

// The distinct values that rounding could give more slots than an epoch has steps.
class FrequentValues {
 public:
  // Refuses a value that is due more often than once a step, naming it.
  FrequentValues(const RowLayout& layout, const DistinctAttributes& distinct,
                 const Schedule& schedule);

  bool empty() const { return places_.empty(); }
  // Whether rows are likely enough to give way that their probabilities are not exact.
  bool bends_marginals() const { return bends_marginals_; }

  // Where a value has too many slots, rounds its rows down, and other rows of their subgroups up in
  // their place.
  void Relieve(const RowLayout& layout, const DistinctAttributes& distinct, Random random,
               std::span<int32_t> counts) const;

 private:
  // `number` is the place of its last attribute.
  void AddSpace(const RowLayout& layout, ValueSpace space, Index number, Index batch_size);
  // Calls visit(place) for each of the row's values that is frequent.
  template <typename Visit>
  void ForEachOf(const DistinctAttributes& distinct, Index row, const Visit& visit) const;

  Index steps_;
  Index attributes_;
  // By ValueKey: a place of its own.
  absl::flat_hash_map<Index, Index> places_;
  // The sum, over the attributes, of the slots that the most frequent value can get.
  Index most_clashes_ = 0;
  bool bends_marginals_ = false;
};

}  // namespace varibatch
