#include "core/curriculum/blend.h"

#include <utility>

#include "core/kernel/linear_algebra.h"

namespace varibatch {
namespace {

// Both in groups: what the prior is worth, and how long evidence lasts.
constexpr double kPriorWeight = 2;
constexpr double kBlendMemory = 6400;

}  // namespace

Blend::Blend(std::vector<Scores> prior)
    : prior_(std::move(prior)), weights_(prior_), sums_((size() + 2) * size()) {}

Scores Blend::Predict(std::span<const double> clues) const {
  Scores scores;
  for (Index i = 0; i < size(); ++i) {
    scores.spread += weights_[i].spread * clues[i];
    scores.mean += weights_[i].mean * clues[i];
  }
  return scores;
}

void Blend::Observe(std::span<const double> clues, Scores scores) {
  for (Index i = 0; i < size(); ++i) {
    for (Index j = 0; j <= i; ++j) sums_[i * size() + j] += clues[i] * clues[j];
    sums_[size() * size() + i] += clues[i] * scores.spread;
    sums_[(size() + 1) * size() + i] += clues[i] * scores.mean;
  }
  ++unfitted_;
}

void Blend::Fit() {
  if (unfitted_ == 0) return;
  std::vector<double> ridged = sums_;
  const std::span<double> solutions = std::span(ridged).last(2 * size());
  for (Index i = 0; i < size(); ++i) {
    ridged[i * (size() + 1)] += kPriorWeight;
    solutions[i] += kPriorWeight * prior_[i].spread;
    solutions[size() + i] += kPriorWeight * prior_[i].mean;
  }
  SolvePositive(size(), ridged.data(), solutions);
  for (Index i = 0; i < size(); ++i) weights_[i] = {solutions[i], solutions[size() + i]};
  const double kept = kBlendMemory / (kBlendMemory + std::exchange(unfitted_, 0));
  for (double& sum : sums_) sum *= kept;
}

}  // namespace varibatch
