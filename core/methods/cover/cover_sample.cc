#include "core/methods/cover/cover_sample.h"

#include <algorithm>
#include <bit>

#include "core/base/random.h"
#include "core/data/grouping.h"
#include "core/kernel/tree.h"

namespace varibatch {

CoverSample::CoverSample(const SamplerSetup& setup, const RowVectors& space, Index size,
                         Index cell_rows, Computation& computation)
    : setup_(setup),
      cells_(static_cast<Index>(std::bit_ceil(static_cast<size_t>(CeilDiv(size, cell_rows))))),
      rows_(size),
      order_(Iota(size)) {
  DrawRows();
  const auto get = [&](Index i, float* out) { space.get(rows_[i], out); };
  coordinates_ = Sketch::Build({size, space.dimensions, get}, computation);
  if (cells_ > 1) OrderIntoCells(computation);
}

void CoverSample::DrawRows() {
  struct Ticket {
    auto operator<=>(const Ticket&) const = default;

    float priority;
    Index row;
  };
  const Target& target = setup_.target;
  Buffer<Ticket> tickets(target.support_size());
  Random random(setup_.spec.seed);
  for (Index i = 0; i < tickets.size(); ++i) {
    const Index row = target.SupportRow(i);
    tickets[i] = {static_cast<float>(target.Probability(row) / (1 - random.Unit())), row};
  }
  const Index size = rows_.size();
  if (size < tickets.size()) {
    std::nth_element(tickets.begin(), &tickets[size], tickets.end(), std::greater());
    threshold_ = tickets[size].priority;
  }
  std::ranges::transform(tickets.Slice(0, size), rows_.data(), &Ticket::row);
  std::ranges::sort(rows_);
}

void CoverSample::OrderIntoCells(Computation& computation) {
  const bool by_class = setup_.kernel().uses_labels();
  const auto class_of = [&](Index i) { return by_class ? setup_.dataset->ClassOf(rows_[i]) : 0; };
  if (by_class) std::ranges::stable_sort(order_, {}, class_of);
  std::vector<TreeGroup> groups;
  for (const std::span<Index> run : RunsOf(order_, class_of))
    groups.push_back({run, {}, order_.size(), cells_, run.data() - order_.data()});
  OrderGroupsByTree(coordinates_, groups, computation);
}

Points<float> CoverSample::PointsOf(Index cell) const {
  Points<float> points(Start(cell + 1) - Start(cell), coordinates_.dimensions());
  Sketch::Room room;
  for (Index i = 0, place = Start(cell); i < points.count(); ++i, ++place)
    points.Set(i, coordinates_.Row(order_[place], room), setup_.dataset->ClassOf(RowAt(place)));
  return points;
}

Buffer<float> CoverSample::WeightsOf(Index cell) const {
  Buffer<float> weights(Start(cell + 1) - Start(cell));
  for (Index place = Start(cell); float& weight : weights) {
    const double mass = std::max(threshold_, setup_.target.Probability(RowAt(place++)));
    weight = static_cast<float>(mass * static_cast<double>(rows_.size()));
  }
  return weights;
}

}  // namespace varibatch
