#include "client/reference/train/optimizer.h"

#include <cmath>
#include <numbers>

#include "core/simd/vectors.h"

namespace varibatch::train {

Optimizer::Optimizer(Model& model, OptimizerOptions options)
    : model_(model),
      options_(std::move(options)),
      gradient_(std::ssize(model.parameters())),
      velocity_(options_.momentum > 0 ? gradient_.size() : 0) {}

double Optimizer::rate() const {
  const auto step = static_cast<double>(step_);
  const double done = step / static_cast<double>(options_.steps);
  double factor = 1;
  if (options_.schedule == "linear") factor = 1 - done;
  if (options_.schedule == "cosine") factor = (1 + std::cos(std::numbers::pi * done)) / 2;
  if (options_.schedule == "power") factor = std::pow(1 + step / 16, -0.7);
  return options_.learning_rate * factor;
}

void Optimizer::Step(Batch batch) {
  model_.Gradient(batch, gradient_);
  const auto fresh = static_cast<float>(1 - options_.momentum);
  for (Index i = 0; i < velocity_.size(); ++i) {
    gradient_[i] = velocity_[i] += fresh * (gradient_[i] - velocity_[i]);
  }
  AddScaled(gradient_.data(), static_cast<float>(-rate()), gradient_.size(),
            model_.parameters().data());
  model_.Constrain();
  ++step_;
}

}  // namespace varibatch::train
