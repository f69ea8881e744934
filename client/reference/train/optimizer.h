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
  bool adam = false;
};

// Stochastic gradient descent. Momentum is a moving average of the gradients, so it leaves the
// size of a step, and the best learning rate, about the same. Adam (Kingma and Ba, 2015) divides
// that average by the root of the squares' average; its other constants are PyTorch's defaults.
class Optimizer {
 public:
  Optimizer(Model& model, OptimizerOptions options);

  void Step(Batch batch);
  // The learning rate of the next step.
  double rate() const;

 private:
  // Turns `gradient_` into the direction of Adam's step.
  void Adapt();

  Model& model_;
  OptimizerOptions options_;
  Index step_ = 0;
  Buffer<float> gradient_;
  Buffer<float> velocity_;
  Buffer<float> squares_;
};

// Whether step `step` of `steps`, counted from 1, ends one of `parts` equal parts of the run.
constexpr bool EndsPart(Index step, Index steps, Index parts) {
  return step * parts / steps != (step - 1) * parts / steps;
}

}  // namespace varibatch::train
