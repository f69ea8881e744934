#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "core/curriculum/plan.h"
#include "core/curriculum/rewards.h"

namespace varibatch {

// Carries what some prompts' rollouts showed to the prompts like them: a Gaussian process over the
// features, with the rbf kernel at the median distance, on 256 inducing prompts.
//
// With K the kernel between the observed and the inducing prompts, and U that among the inducing
// ones, the posterior mean at x is k(x) . (K'K + noise U)^-1 K'y. Old terms of K'K and K'y fade.
// Nobody knows how noisy the scores are beside what the features explain, so it predicts under
// several noises, and leaves the choice to a Blend.
class GaussianProcess {
 public:
  static constexpr std::array kNoises{0.05, 0.5, 5.0};
  using Prediction = std::array<Scores, kNoises.size()>;

  // It predicts zeros where the plan has no features, or equal ones.
  explicit GaussianProcess(const CurriculumPlan& plan);

  // The most memory that it takes, in use.
  static Index Bytes() { return 8 * kInducing * kInducing * Index{sizeof(double)}; }

  std::vector<Prediction> Predict(std::span<const Index> rows) const;
  // Earlier observations count for `kept` of what they did.
  void Observe(std::span<const Index> rows, std::span<const Scores> scores, double kept);

 private:
  static constexpr Index kInducing = 256;

  struct Inducing {
    Points<float> points;
    KernelForm form;
    std::vector<double> kernel;
  };

  Points<float> Gather(std::span<const Index> rows) const;
  // Calls visit(first, count, values) with kInducing kernel values for each of `count` rows.
  template <typename Visit>
  void ForEachBlock(std::span<const Index> rows, const Visit& visit) const;
  void Fit();

  std::shared_ptr<const Sketch> sketch_;
  std::shared_ptr<const Inducing> inducing_;
  // The lower triangle of K'K, and then a row of K'y for each of the two scores.
  std::vector<double> sums_;
  // A row for each noise and score.
  std::vector<float> weights_;
  Index observed_ = 0;
  Index next_fit_ = 0;
};

}  // namespace varibatch
