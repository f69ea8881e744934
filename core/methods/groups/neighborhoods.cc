#include "core/methods/groups/neighborhoods.h"

#include <numeric>

#include "core/kernel/tree.h"

namespace varibatch {
namespace {

void OrderIntoCells(const std::optional<RowVectors>& vectors, const RowLayout& layout,
                    std::span<int32_t> positions, Computation& computation) {
  const Index count = std::ssize(positions);
  if (!vectors || count <= Neighborhoods::kCellRows) return;
  const auto unordered = Buffer<int32_t>::CopyOf(positions);
  const auto get = [&](Index i, float* out) { vectors->get(layout.order[unordered[i]], out); };
  Buffer<Index> order = Iota(count);
  OrderByTree(Sketch::Build({count, vectors->dimensions, get}, computation),
              CeilDiv(count, Neighborhoods::kCellRows), order, computation);
  std::ranges::transform(order, positions.begin(), [&](Index i) { return unordered[i]; });
}

}  // namespace

Neighborhoods::Neighborhoods(const SamplerSetup& setup, const RowLayout& layout,
                             Computation& computation) {
  if (setup.spec.signals) signals_ = RowVectors::DirectionsOf(setup.spec.signals);
  Inputs inputs(RowLayout::InputsOf(setup, Stratify::kNo), setup.spec.signals);
  if (setup.optional_kernel) {
    const Embedding embedding = setup.kernel().ForDistances(computation).embedding();
    features_ = RowVectors::Of(embedding);
    inputs = {inputs, embedding};
  }
  order_ = computation.Share(inputs, [&] { return Build(setup, layout, computation); });
}

Neighborhoods::Order Neighborhoods::Build(const SamplerSetup& setup, const RowLayout& layout,
                                          Computation& computation) const {
  Order order{Buffer<int32_t>(layout.order.size()), Buffer<Index>(2 * layout.subgroups.size() + 1)};
  std::iota(order.positions.begin(), order.positions.end(), 0);
  for (Index subgroup = 0; subgroup < layout.subgroups.size(); ++subgroup) {
    const Index first = layout.subgroups[subgroup].first;
    const Index last = layout.subgroups[subgroup].last;
    const auto rest = std::ranges::stable_partition(
        order.positions.Slice(first, last),
        [&](Index at) { return signals_ && HasDirection(*setup.spec.signals, layout.order[at]); });
    const Index middle = last - std::ssize(rest);
    order.starts[2 * subgroup + 1] = middle;
    order.starts[2 * subgroup + 2] = last;
    OrderIntoCells(signals_, layout, order.positions.Slice(first, middle), computation);
    OrderIntoCells(features_, layout, order.positions.Slice(middle, last), computation);
  }
  return order;
}

std::array<Neighborhoods::Region, 2> Neighborhoods::RegionsOf(Index subgroup) const {
  const auto region = [&](Index number, const std::optional<RowVectors>& vectors) {
    return Region{order_->positions.Slice(order_->starts[number], order_->starts[number + 1]),
                  vectors ? &*vectors : nullptr};
  };
  return {region(2 * subgroup, signals_), region(2 * subgroup + 1, features_)};
}

Index Neighborhoods::most_dimensions() const {
  return std::max(signals_ ? signals_->dimensions : 0, features_ ? features_->dimensions : 0);
}

}  // namespace varibatch
