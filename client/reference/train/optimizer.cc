#include "client/reference/train/optimizer.h"

#include <cmath>
#include <numbers>

#include "core/simd/vectors.h"

namespace varibatch::train {
namespace {

constexpr double kSquaresDecay = 0.999;
constexpr float kAdamEpsilon = 1e-8F;

}  // namespace

Optimizer::Optimizer(Model& model, OptimizerOptions options)
    : model_(model),
      options_(std::move(options)),
      gradient_(std::ssize(model.parameters())),
      velocity_(options_.momentum > 0 ? gradient_.size() : 0),
      squares_(options_.adam ? gradient_.size() : 0) {}

double Optimizer::rate() const {
  const auto step = static_cast<double>(step_);
  const double done = step / static_cast<double>(options_.steps);
  double factor = 1;
  if (options_.schedule == "linear") factor = 1 - done;
  if (options_.schedule == "cosine") factor = (1 + std::cos(std::numbers::pi * done)) / 2;
  if (options_.schedule == "power") factor = std::pow(1 + step / 16, -0.7);
  return options_.learning_rate * factor;
}

void Optimizer::Adapt() {
  // Both averages start at zero, and so fall short at first.
  const auto weight_so_far = [&](double decay) {
    return static_cast<float>(1 - std::pow(decay, static_cast<double>(step_ + 1)));
  };
  const float of_gradients = weight_so_far(options_.momentum);
  const float of_squares = weight_so_far(kSquaresDecay);
  for (Index i = 0; i < squares_.size(); ++i) {
    gradient_[i] /= of_gradients * (std::sqrt(squares_[i] / of_squares) + kAdamEpsilon);
  }
}

void Optimizer::Step(Batch batch) {
  model_.Gradient(batch, gradient_);
  for (Index i = 0; i < squares_.size(); ++i) {
    squares_[i] +=
        static_cast<float>(1 - kSquaresDecay) * (gradient_[i] * gradient_[i] - squares_[i]);
  }
  const auto fresh = static_cast<float>(1 - options_.momentum);
  for (Index i = 0; i < velocity_.size(); ++i) {
    gradient_[i] = velocity_[i] += fresh * (gradient_[i] - velocity_[i]);
  }
  if (options_.adam) Adapt();
  AddScaled(gradient_.data(), static_cast<float>(-rate()), gradient_.size(),
            model_.parameters().data());
  model_.Constrain();
  ++step_;
}

}  // namespace varibatch::train
