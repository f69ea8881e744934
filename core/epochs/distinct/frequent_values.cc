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
    : steps_(schedule.steps_per_epoch()), attributes_(std::ssize(distinct)) {
  for (const ValueSpace space : SpacesOf(distinct)) {
    AddSpace(layout, space, &space.back() - distinct.data(), schedule.batch_size());
  }
  // A row might clash with every batch, each by another attribute.
  bends_marginals_ |= distinct.size() > 1 && most_clashes_ >= steps_;
}

void FrequentValues::AddSpace(const RowLayout& layout, ValueSpace space, Index number,
                              Index batch_size) {
  const Attribute& attribute = *space[0];
  const auto for_each_value = [&](const auto& visit) {
    layout.ForEachRow(steps_, [&](const RowLayout::Subgroup& /*subgroup*/, Index position,
                                  RowLayout::Times times) {
      for (const Attribute* each : space) visit(each->codes[layout.order[position]], times);
    });
  };
  // By value: the most slots that it can get, counted up to one more than the steps.
  Buffer<uint32_t> most(attribute.value_count());
  for_each_value([&](int32_t code, RowLayout::Times times) {
    most[code] = static_cast<uint32_t>(std::min(most[code] + times.most, steps_ + 1));
  });
  const Index top_slots = std::ranges::max(most);
  most_clashes_ += top_slots * std::ssize(space);
  if (top_slots <= steps_) return;

  std::map<int32_t, Demand> demands;
  for_each_value([&](int32_t code, RowLayout::Times times) {
    if (most[code] <= steps_) return;
    Demand& demand = demands[code];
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
  if (room < steps_ * batch_size * std::ssize(space)) {
    RefuseValue(attribute, top_code, top, steps_, ", and the other values cannot fill the batches");
  }
  for (const auto& [code, demand] : demands) {
    places_.emplace(code * attributes_ + number, std::ssize(places_));
    bends_marginals_ |= demand.expected + 6 * std::sqrt(demand.variance) > steps_ + 0.5;
  }
}

template <typename Visit>
void FrequentValues::ForEachOf(const DistinctAttributes& distinct, Index row,
                               const Visit& visit) const {
  for (Index i = 0; i < std::ssize(distinct); ++i) {
    const auto found = places_.find(ValueKey(distinct, i, row));
    if (found != places_.end()) visit(found->second);
  }
}

void FrequentValues::Relieve(const RowLayout& layout, const DistinctAttributes& distinct,
                             Random random, std::span<int32_t> counts) const {
  if (empty()) return;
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
  if (std::ranges::max(used) <= steps_) return;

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
      const Index raised = subgroup.first + order(spare);
      for (const auto& [position, change] : {std::pair(crowded, -1), std::pair(raised, 1)}) {
        counts[position] += change;
        add(position, change);
      }
    }
  }
}

}  // namespace varibatch
