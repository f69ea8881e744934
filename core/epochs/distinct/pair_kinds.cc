#include "core/epochs/distinct/pair_kinds.h"

namespace varibatch {

void PairKinds::Reset(Index first_step, Index second_step, Rule rule) {
  first_step_ = first_step;
  second_step_ = second_step;
  rule_ = rule;
  extras_.clear();
}

Index PairKinds::SlotOf(Index place) const {
  const Index size = table_.batch_size;
  return place < size ? table_.SlotAt(first_step_, place)
                      : table_.SlotAt(second_step_, place - size);
}

Index PairKinds::SubgroupAt(Index place) const {
  return layout_.SubgroupAt(EpochTable::PositionOf(table_.entries[SlotOf(place)]));
}

bool PairKinds::BothHaveExtra(Index subgroup) {
  if (extras_.empty()) {
    for (Index place = table_.whole_strata; place < table_.batch_size; ++place) {
      extras_.insert(extras_.end(), {SubgroupAt(place), SubgroupAt(table_.batch_size + place)});
    }
    std::ranges::sort(extras_);
  }
  return std::ranges::equal_range(extras_, subgroup).size() > 1;
}

PairKinds::Kind PairKinds::Of(Index place) {
  const Index slot = SlotOf(place);
  const Index layer = rule_.by_layer ? table_.layers[slot] : 0;
  if (!rule_.by_stratum)
    return {layout_.BucketAt(EpochTable::PositionOf(table_.entries[slot])), layer};
  const Index stratum = place < table_.batch_size ? place : place - table_.batch_size;
  if (stratum < table_.whole_strata) return {stratum, layer};
  // A row of a short stratum may go to a batch that has none of it, if it need not keep its turn.
  const Index subgroup = SubgroupAt(place);
  if (rule_.by_layer || BothHaveExtra(subgroup)) return {table_.batch_size + subgroup, layer};
  return {-1 - layout_.subgroups[subgroup].family, layer};
}

std::pair<Index, Index> PairKinds::PlacesOf(Kind kind) const {
  if (!rule_.by_stratum) return {0, table_.batch_size};
  if (kind.first >= 0 && kind.first < table_.whole_strata) return {kind.first, kind.first + 1};
  return {table_.whole_strata, table_.batch_size};
}

}  // namespace varibatch
