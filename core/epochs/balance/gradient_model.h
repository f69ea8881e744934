#pragma once

#include <memory>

#include "core/data/signals.h"
#include "core/kernel/sketch.h"
#include "core/plan/sampler.h"

namespace varibatch {

// A linear last layer's gradient for features x and signal r is the outer product of r and [x, 1].
// This has those factors for each row. Cheap to copy, and thread-safe.
struct GradientModel {
  // `weights` is null, or has the weight that each row's loss gets.
  static GradientModel Of(const SamplerSetup& setup, std::shared_ptr<const Buffer<float>> weights,
                          Computation& computation);

  float WeightOf(Index row) const { return weights ? (*weights)[row] : 1; }

  // Null where there are no features: x is then 0.
  std::shared_ptr<const Sketch> sketch;
  // The dot product of two rows' [x, 1] is `gain` times that of their sketches, plus `bias`.
  double gain = 0;
  double bias = 1;
  // May be null.
  std::shared_ptr<const Signals> signals;
  std::shared_ptr<const Buffer<float>> weights;
};

}  // namespace varibatch
