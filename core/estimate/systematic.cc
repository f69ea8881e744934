#include "core/estimate/systematic.h"

#include <algorithm>
#include <numeric>

#include "core/kernel/tree.h"
#include "core/plan/apportion.h"

namespace varibatch {
namespace {

// By row: lengths of at most a unit, in proportion to the target, that sum to `size` units.
Buffer<Index> Lengths(const Target& target, Index size) {
  Buffer<Index> rows = target.Support();
  const auto by_weight = [&](Index row) { return std::pair(-target.Probability(row), row); };
  std::ranges::sort(rows, {}, by_weight);
  Buffer<Index> lengths(target.rows());
  Apportion(
      rows, size * kUnit, [&](Index row) { return target.Probability(row); },
      [](Index /*row*/) { return kUnit; }, [&](Index row, Index length) { lengths[row] = length; });
  return lengths;
}

Systematic LayOut(Buffer<Index> order, const Buffer<Index>& lengths, Index size) {
  Systematic line{std::move(order), {}, Buffer<Index>(size + 1)};
  line.ends = Buffer<Index>(line.order.size());
  std::transform_inclusive_scan(line.order.begin(), line.order.end(), line.ends.begin(),
                                std::plus(), [&](Index row) { return lengths[row]; });
  for (Index unit = 0; unit <= size; ++unit) {
    line.unit_starts[unit] = std::ranges::upper_bound(line.ends, unit * kUnit) - line.ends.begin();
  }
  return line;
}

}  // namespace

std::shared_ptr<const Systematic> Systematic::Stratified(const Kernel& kernel, const Target& target,
                                                         Index size, Computation& computation) {
  return computation.Share({target, size, kernel}, [&] {
    const Buffer<Index> lengths = Lengths(target, size);
    Buffer<Index> order = target.Support();
    OrderByTree(kernel, Sketch::Form::kFloats, lengths, size, order, computation);
    return LayOut(std::move(order), lengths, size);
  });
}

std::shared_ptr<const Systematic> Systematic::Unordered(const Target& target, Index size,
                                                        Computation& computation) {
  return computation.Share({target, size}, [&] {
    Buffer<Index> order = target.Support();
    Random(0).Shuffle<Index>(order);
    return LayOut(std::move(order), Lengths(target, size), size);
  });
}

void Systematic::Draw(Random& random, std::span<Index> rows) const {
  Index previous = -1;
  for (Index unit = 0; unit < std::ssize(rows); ++unit) {
    // The unit's first row may have begun in the unit before. If it was not drawn there, it makes
    // up for that here.
    const Index first = unit_starts[unit];
    const Index before = unit * kUnit - (first == 0 ? 0 : ends[first - 1]);
    const Index inside = ends[first] - unit * kUnit;
    if (previous != first && random.Below(kUnit - before) < inside) {
      previous = first;
    } else {
      const Index point = ends[first] + random.Below(kUnit - inside);
      previous =
          std::upper_bound(&ends[first], ends.data() + unit_starts[unit + 1], point) - ends.data();
    }
    rows[unit] = order[previous];
  }
}

Buffer<double> Systematic::Marginals(Index rows) const {
  Buffer<double> marginals(rows);
  for (Index i = 0; i < order.size(); ++i) {
    marginals[order[i]] = static_cast<double>(ends[i] - (i == 0 ? 0 : ends[i - 1])) / kUnit;
  }
  return marginals;
}

}  // namespace varibatch
