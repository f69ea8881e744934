#include "core/methods/cover/cover_sample.h"

#include <algorithm>
#include <bit>

#include "core/base/random.h"
#include "core/kernel/tree.h"

namespace varibatch {

CoverSample::CoverSample(const SamplerSetup& setup, Index size, Index cell_rows,
                         Computation& computation)
    : rows(size),
      weights(size),
      cells(static_cast<Index>(std::bit_ceil(static_cast<size_t>(CeilDiv(size, cell_rows))))) {
  struct Ticket {
    auto operator<=>(const Ticket&) const = default;

    float priority;
    Index row;
  };
  const Target& target = setup.target;
  Buffer<Ticket> tickets(target.support_size());
  Random random(setup.spec.seed);
  for (Index i = 0; i < tickets.size(); ++i) {
    const Index row = target.SupportRow(i);
    tickets[i] = {static_cast<float>(target.Probability(row) / (1 - random.Unit())), row};
  }
  double least = 0;
  if (size < tickets.size()) {
    std::nth_element(tickets.begin(), &tickets[size], tickets.end(), std::greater());
    least = tickets[size].priority;
  }
  std::ranges::transform(tickets.Slice(0, size), rows.data(), &Ticket::row);
  std::ranges::sort(rows);
  if (cells > 1) OrderByTree(setup.kernel(), setup.sketch_form(), {}, cells, rows, computation);
  std::ranges::transform(rows, weights.data(), [&](Index row) {
    return static_cast<float>(std::max(least, target.Probability(row)) * static_cast<double>(size));
  });
}

}  // namespace varibatch
