#include "core/epochs/focus.h"

#include <cmath>

#include "core/base/error.h"
#include "core/data/signals.h"
#include "core/epochs/counted_epochs.h"

namespace varibatch {
namespace {

// The share of its chance that every row keeps, so no weight is much above its inverse.
constexpr double kFloor = 0.3;
// Relative to the mean. A very large gradient soon shrinks once its row is drawn, or else has a
// wrong label.
constexpr double kLargestSize = 3;

struct FocusWeights : Buffer<float> {
  using Buffer::Buffer;
};

// Divides the sizes by their mean in each source, so that sources keep their shares. A negative
// size is unknown, and becomes the mean.
void ToRelative(const SamplerSetup& setup, Buffer<double>& sizes) {
  struct Sums {
    double size;
    double mass;
  };
  const Attribute* sources = setup.target.sources();
  Buffer<Sums> sums(sources != nullptr ? sources->value_count() : 1);
  const auto sums_of = [&](Index row) -> Sums& {
    return sums[sources != nullptr ? sources->codes[row] : 0];
  };
  for (Index row = 0; row < sizes.size(); ++row) {
    const double mass = sizes[row] < 0 ? 0 : setup.target.Probability(row);
    sums_of(row).size += mass * sizes[row];
    sums_of(row).mass += mass;
  }
  for (Index row = 0; row < sizes.size(); ++row) {
    const auto [size, mass] = sums_of(row);
    sizes[row] = sizes[row] < 0 || size == 0 ? 1 : std::min(sizes[row] / (size / mass), 1e30);
  }
}

Buffer<double> FocusedMasses(const SamplerSetup& setup) {
  const Signals& signals = *setup.spec.signals;
  Buffer<double> sizes(signals.rows());
  for (Index row = 0; row < sizes.size(); ++row) {
    double squared = 0;
    for (const double value : signals.Gradient(row)) squared += value * value;
    sizes[row] = signals.reported[row] != 0 ? std::sqrt(squared) : -1;
  }
  ToRelative(setup, sizes);
  for (double& size : sizes) size = std::min(size, kLargestSize);
  ToRelative(setup, sizes);
  for (Index row = 0; row < sizes.size(); ++row) {
    sizes[row] = setup.target.Probability(row) * (kFloor + (1 - kFloor) * sizes[row]);
  }
  return sizes;
}

}  // namespace

void Focus::Check(const SamplerSetup& setup) {
  if (setup.spec.weights == Weighting::kQuadrature) {
    Fail(Reason::kInvalidRequest,
         "focus has weights of its own, which quadrature would replace; leave one of them out");
  }
  if (!setup.distinct.empty()) {
    Fail(Reason::kInvalidRequest,
         "focus may make a value of distinct due more than once a step, at any round; leave one of "
         "them out");
  }
}

Focus Focus::On(const SamplerSetup& setup, Computation& computation) {
  const Index size = setup.spec.batch_size;
  SamplerSetup round = setup;
  round.target = setup.target.Reweighed(
      {setup.spec.signals, setup.target.sources()}, [&] { return FocusedMasses(setup); },
      computation);
  round.schedule = Schedule(setup.schedule.steps_per_round() * size, size);
  Focus focus{.schedule = round.schedule,
              .deal = DealByCounts(round, Stratify::kYes, nullptr, computation),
              .weights = {}};
  focus.weights = computation.Share(RowLayout::InputsOf(round, Stratify::kYes), [&] {
    // Not the masses themselves: no row can be in a batch twice.
    const Buffer<double> chances = focus.deal->Marginals();
    FocusWeights weights(chances.size());
    for (Index row = 0; row < chances.size(); ++row) {
      if (chances[row] > 0)
        weights[row] = static_cast<float>(size * setup.target.Probability(row) / chances[row]);
    }
    return weights;
  });
  return focus;
}

}  // namespace varibatch
