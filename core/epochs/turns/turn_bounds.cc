#include "core/epochs/turns/turn_bounds.h"

#include <map>

namespace varibatch {
namespace {

// If no step's worth of turns has over w rows of some length or more, then a layer of n steps has
// at most n * w, and they fill only its w longest strata.
std::vector<double> BoundCycle(const TurnTableMaker& maker, Index subgroup, Index strata) {
  const RowLayout& layout = maker.layout;
  const RowLayout::Subgroup& cycle = layout.subgroups[subgroup];
  std::vector<double> bounds;
  const Index first_bucket = layout.BucketAt(cycle.first);
  for (Index bucket = layout.BucketAt(cycle.last - 1); std::ssize(bounds) < strata; --bucket) {
    const double longest = layout.bucket_longest[bucket];
    if (bucket > first_bucket && layout.bucket_longest[bucket - 1] == longest) continue;
    const Index first_long = layout.bucket_starts[bucket];
    std::vector<uint8_t> window(strata);
    Index count = 0;
    Index most = 0;
    Index oldest = 0;
    maker.order.ForEach(subgroup, 0, maker.order.Period(subgroup), [&](Index position) {
      const uint8_t is_long = position >= first_long ? 1 : 0;
      most = std::max(most, count += is_long - std::exchange(window[oldest], is_long));
      if (++oldest == strata) oldest = 0;
    });
    bounds.resize(most, longest);
  }
  return bounds;
}

// The rows within h units of its end fill only its h longest strata.
std::vector<double> BoundWeighted(const RowLayout& layout, Index number, Index strata) {
  const RowLayout::Subgroup& subgroup = layout.subgroups[number];
  const auto ends = layout.ends.Slice(subgroup.first, subgroup.last - 1);
  std::vector<double> bounds(strata);
  for (Index h = 0; h < strata; ++h) {
    const auto row = std::ranges::lower_bound(ends, subgroup.end - h * kUnit);
    bounds[h] = layout.bucket_longest[layout.BucketAt(subgroup.first + (row - ends.begin()))];
  }
  return bounds;
}

}  // namespace

Buffer<double> BoundLengths(const TurnTableMaker& maker, Computation& computation) {
  const Index size = maker.setup.spec.batch_size;
  const bool is_alone = maker.setup.spec.options.Get(kSingleSource);
  Buffer<double> bounds(size);
  std::map<std::pair<Index, Index>, std::vector<double>> known;
  for (const Index phase : maker.clock.Phases()) {
    std::vector<double> step;
    const auto finish_step = [&] {
      std::ranges::sort(step, std::greater());
      for (Index i = 0; i < size; ++i) bounds[i] = std::max(bounds[i], step[i]);
      step.clear();
    };
    for (Index i = 0; i < maker.layout.subgroups.size(); ++i) {
      computation.ThrowIfCancelled();
      const auto [start, end] = maker.layout.ExtentIn(phase, i);
      if (start == end) continue;
      const Index strata = is_alone ? size : CeilDiv(end - start, kUnit);
      std::vector<double>& own = known[{i, strata}];
      if (own.empty()) {
        own = maker.layout.subgroups[i].stride != 0 ? BoundCycle(maker, i, strata)
                                                    : BoundWeighted(maker.layout, i, strata);
      }
      step.insert(step.end(), own.begin(), own.end());
      if (is_alone) finish_step();
    }
    if (!is_alone) finish_step();
  }
  return bounds;
}

}  // namespace varibatch
