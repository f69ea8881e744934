#include "core/epochs/distinct/frequent_values.h"

#include <cmath>
#include <map>

#include "core/base/error.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

// Of one value in an epoch.
struct Demand {
  Index rows = 0;
  double expected = 0;
  double variance = 0;
};

[[noreturn]] void RefuseValue(const Attribute& attribute, int32_t code, const Demand& demand,
                              Index steps, std::string_view problem) {
  Fail(Reason::kInvalidRequest, "distinct cannot be kept: ", DescribeValue(attribute, code),
       " is too frequent. Its ", demand.rows, " rows are due ", demand.expected,
       " times in an epoch of ", steps, " steps", problem,
       "; use a smaller batch, or leave some of those rows out of rows");
}

}  // namespace

FrequentValues::FrequentValues(const RowLayout& layout, const DistinctAttributes& distinct,
                               const Schedule& schedule)
    : steps_(schedule.steps_per_epoch()) {
  for (Index i = 0; i < std::ssize(distinct); ++i) {
    AddAttribute(layout, *distinct[i], i, schedule.batch_size());
  }
}

void FrequentValues::AddAttribute(const RowLayout& layout, const Attribute& attribute, Index number,
                                  Index batch_size) {
  // By value: the most slots that it can get, counted up to one more than the steps.
  Buffer<uint32_t> most(attribute.value_count());
  const auto code_at = [&](Index position) { return attribute.codes[layout.order[position]]; };
  layout.ForEachRow(
      steps_, [&](const RowLayout::Subgroup& /*subgroup*/, Index position, RowLayout::Times times) {
        uint32_t& slots = most[code_at(position)];
        slots = static_cast<uint32_t>(std::min(slots + times.most, steps_ + 1));
      });
  if (std::ranges::max(most) <= steps_) return;

  std::map<int32_t, Demand> demands;
  layout.ForEachRow(
      steps_, [&](const RowLayout::Subgroup& /*subgroup*/, Index position, RowLayout::Times times) {
        if (most[code_at(position)] <= steps_) return;
        Demand& demand = demands[code_at(position)];
        const double fraction = times.expected - static_cast<double>(times.least);
        ++demand.rows;
        demand.expected += times.expected;
        demand.variance += fraction * (1 - fraction);
      });
  const auto& [top_code, top] = *std::ranges::max_element(
      demands, {}, [](const auto& entry) { return entry.second.expected; });
  // In a plain epoch, the few rows that come twice can be any.
  const bool plain = layout.subgroups.size() == 1 && layout.subgroups[0].stride != 0;
  if (plain ? top.rows > steps_ : top.expected > steps_ * (1 + 1e-9)) {
    RefuseValue(attribute, top_code, top, steps_, "");
  }
  Index room = 0;
  for (const uint32_t slots : most) room += std::min<Index>(slots, steps_);
  if (room < steps_ * batch_size) {
    RefuseValue(attribute, top_code, top, steps_, ", and the other values cannot fill the batches");
  }
  for (const auto& [code, demand] : demands) {
    places_.emplace(std::pair(number, code), std::ssize(places_));
    bends_marginals_ |= demand.expected + 6 * std::sqrt(demand.variance) > steps_ + 0.5;
  }
}

template <typename Visit>
void FrequentValues::ForEachOf(const DistinctAttributes& distinct, Index row,
                               const Visit& visit) const {
  for (Index i = 0; i < std::ssize(distinct); ++i) {
    const auto found = places_.find(std::pair(i, distinct[i]->codes[row]));
    if (found != places_.end()) visit(found->second);
  }
}

std::vector<Index> FrequentValues::Relieve(const RowLayout& layout,
                                           const DistinctAttributes& distinct, Random random,
                                           std::span<int32_t> counts) const {
  std::vector<Index> raised;
  if (empty()) return raised;
  std::vector<Index> used(places_.size());
  const auto add = [&](Index position, int32_t slots) {
    ForEachOf(distinct, layout.order[position], [&](Index place) { used[place] += slots; });
  };
  const auto busiest = [&](Index position) {
    Index slots = 0;
    ForEachOf(distinct, layout.order[position],
              [&](Index place) { slots = std::max(slots, used[place]); });
    return slots;
  };
  for (Index position = 0; position < std::ssize(counts); ++position)
    add(position, counts[position]);
  if (std::ranges::max(used) <= steps_) return raised;

  for (const RowLayout::Subgroup& subgroup : layout.subgroups) {
    const Permutation order(subgroup.size(), random.Fork(subgroup.first));
    const auto times = [&](Index position) { return layout.TimesOf(subgroup, position, steps_); };
    const auto can_rise = [&](Index at) {
      return counts[at] < times(at).most && busiest(at) < steps_;
    };
    for (Index i = 0, spare = 0; i < subgroup.size(); ++i) {
      const Index crowded = subgroup.first + order(i);
      if (busiest(crowded) <= steps_ || counts[crowded] == times(crowded).least) continue;
      while (spare < subgroup.size() && !can_rise(subgroup.first + order(spare))) ++spare;
      if (spare == subgroup.size()) break;
      raised.push_back(subgroup.first + order(spare));
      for (const auto& [position, change] : {std::pair(crowded, -1), std::pair(raised.back(), 1)}) {
        counts[position] += change;
        add(position, change);
      }
    }
  }
  return raised;
}

}  // namespace varibatch
