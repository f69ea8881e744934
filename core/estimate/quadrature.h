#pragma once

#include <memory>
#include <span>

#include "core/estimate/mean_embedding.h"
#include "core/plan/sampler.h"

namespace varibatch {

// A batch as a rule for integrating over the target. With weights w, the batch's kernel matrix K
// and the mean embedding z, the rule's squared MMD is w.Kw - 2 w.z + |z|^2. Thread-safe.
class Quadrature {
 public:
  Quadrature(const SamplerSetup& setup, Computation& computation);

  // With equal weights.
  double Mmd(std::span<const Index> rows) const;
  // Sets `weights` to k times the w that minimises the MMD, and returns that MMD, which is the
  // posterior standard deviation of the integral under a Gaussian-process prior.
  double Weigh(std::span<const Index> rows, std::span<float> weights) const;

  void Report(Approximation& approximation) const { mean_->Report(approximation); }
  double work() const { return work_; }
  // The most memory that either call takes.
  Index bytes() const { return bytes_; }

 private:
  double Discrepancy(std::span<const Index> rows, std::span<const double> weights,
                     double quadratic) const;

  Kernel kernel_;
  double work_;
  Index bytes_;
  std::shared_ptr<const MeanEmbedding> mean_;
};

}  // namespace varibatch
