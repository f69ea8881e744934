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
  // Whether Relieve is likely enough to act that the rows' probabilities are not exact.
  bool bends_marginals() const { return bends_marginals_; }

  // Where a value has too many slots, rounds its rows down, and other rows of their subgroups up in
  // their place. Returns the positions of those.
  std::vector<Index> Relieve(const RowLayout& layout, const DistinctAttributes& distinct,
                             Random random, std::span<int32_t> counts) const;

 private:
  void AddAttribute(const RowLayout& layout, const Attribute& attribute, Index number,
                    Index batch_size);
  // Calls visit(place) for each of the row's values that is frequent.
  template <typename Visit>
  void ForEachOf(const DistinctAttributes& distinct, Index row, const Visit& visit) const;

  Index steps_;
  // By the attribute's place among the distinct ones and the value's code: a place of its own.
  absl::flat_hash_map<std::pair<Index, int32_t>, Index> places_;
  bool bends_marginals_ = false;
};

}  // namespace varibatch
