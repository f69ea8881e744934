#pragma once

#include <cstdint>
#include <vector>

#include "core/epochs/deal/epoch_table.h"

namespace varibatch {

// What two batches must each keep while they trade rows: as many of each kind as they had. A place
// below k is of the first batch, and the next k are of the second.
class PairKinds {
 public:
  struct Rule {
    // Else by bucket.
    bool by_stratum;
    bool by_layer;
  };
  // A stratum or a bucket, and a layer.
  using Kind = std::pair<Index, Index>;

  PairKinds(const RowLayout& layout, const EpochTable& table) : layout_(layout), table_(table) {}

  void Reset(Index first_step, Index second_step, Rule rule);
  Kind Of(Index place);
  // The places within one batch at which the kind can be.
  std::pair<Index, Index> PlacesOf(Kind kind) const;

 private:
  Index SlotOf(Index place) const;
  Index SubgroupAt(Index place) const;
  bool BothHaveExtra(Index subgroup);

  const RowLayout& layout_;
  const EpochTable& table_;
  Index first_step_ = 0;
  Index second_step_ = 0;
  Rule rule_{};
  // The subgroups of both batches' short strata, in order. Found on first use.
  std::vector<Index> extras_;
};

}  // namespace varibatch
