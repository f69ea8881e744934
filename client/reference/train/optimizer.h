#pragma once

#include <string>

#include "client/reference/train/model.h"

namespace varibatch::train {

struct OptimizerOptions {
  Index steps = 0;
  // At the first step.
  double learning_rate = 0;
  double momentum = 0;
  // constant, linear, cosine or power.
  std::string schedule = "linear";
};

// Stochastic gradient descent. Momentum is a moving average of the gradients, so it leaves the
// size of a step, and the best learning rate, about the same.
class Optimizer {
 public:
  Optimizer(Model& model, OptimizerOptions options);

  void Step(Batch batch);
  // The learning rate of the next step.
  double rate() const;

 private:
  Model& model_;
  OptimizerOptions options_;
  Index step_ = 0;
  Buffer<float> gradient_;
  Buffer<float> velocity_;
};

// Whether step `step` of `steps`, counted from 1, ends one of `parts` equal parts of the run.
constexpr bool EndsPart(Index step, Index steps, Index parts) {
  return step * parts / steps != (step - 1) * parts / steps;
}

}  // namespace varibatch::train
