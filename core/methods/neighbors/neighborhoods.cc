#include "core/methods/neighbors/neighborhoods.h"

#include <numeric>

#include "core/kernel/tree.h"

namespace varibatch {
namespace {

void OrderIntoCells(const std::optional<RowVectors>& vectors, const Line& line,
                    std::span<int32_t> positions, Job& job) {
  const Index count = std::ssize(positions);
  if (!vectors || count <= Neighborhoods::kCellRows) return;
  const auto unordered = Buffer<int32_t>::CopyOf(positions);
  const auto get = [&](Index i, float* out) { vectors->get(line.order[unordered[i]], out); };
  Buffer<Index> order = Iota(count);
  OrderByTree(Sketch::Build({count, vectors->dimensions, get}, job),
              CeilDiv(count, Neighborhoods::kCellRows), order, job);
  std::ranges::transform(order, positions.begin(), [&](Index i) { return unordered[i]; });
}

}  // namespace

Neighborhoods::Neighborhoods(const SamplerSetup& setup, const Line& line, Job& job) {
  if (setup.spec.signals) signals_ = RowVectors::DirectionsOf(setup.spec.signals);
  Inputs inputs(Line::InputsOf(setup, Stratify::kNo), setup.spec.signals);
  if (setup.optional_kernel) {
    const Embedding embedding = setup.kernel().ForDistances(job).embedding();
    features_ = RowVectors::Of(embedding);
    inputs = {inputs, embedding};
  }
  order_ = job.Share(inputs, [&] { return Build(setup, line, job); });
}

Neighborhoods::Order Neighborhoods::Build(const SamplerSetup& setup, const Line& line,
                                          Job& job) const {
  Order order{Buffer<int32_t>(line.order.size()), Buffer<Index>(2 * line.band_count() + 1)};
  std::iota(order.positions.begin(), order.positions.end(), 0);
  for (Index band = 0; band < line.band_count(); ++band) {
    const Index first = line.CellsOf(band).front().first;
    const Index last = line.CellsOf(band).back().last;
    const auto rest = std::ranges::stable_partition(
        order.positions.Slice(first, last),
        [&](Index at) { return signals_ && HasDirection(*setup.spec.signals, line.order[at]); });
    const Index middle = last - std::ssize(rest);
    order.starts[2 * band + 1] = middle;
    order.starts[2 * band + 2] = last;
    OrderIntoCells(signals_, line, order.positions.Slice(first, middle), job);
    OrderIntoCells(features_, line, order.positions.Slice(middle, last), job);
  }
  return order;
}

std::array<Neighborhoods::Region, 2> Neighborhoods::RegionsOf(Index band) const {
  const auto region = [&](Index number, const std::optional<RowVectors>& vectors) {
    return Region{order_->positions.Slice(order_->starts[number], order_->starts[number + 1]),
                  vectors ? &*vectors : nullptr};
  };
  return {region(2 * band, signals_), region(2 * band + 1, features_)};
}

Index Neighborhoods::most_dimensions() const {
  return std::max(signals_ ? signals_->dimensions : 0, features_ ? features_->dimensions : 0);
}

}  // namespace varibatch
