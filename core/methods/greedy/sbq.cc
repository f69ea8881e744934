#include "core/methods/greedy/sbq.h"

#include "core/kernel/incremental_cholesky.h"
#include "core/methods/greedy/greedy.h"
#include "core/plan/mean_embedding.h"

namespace varibatch {
namespace {

class Sbq final : public Greedy<double> {
 public:
  Sbq(const Kernel& kernel, const SamplerSetup& setup)
      : Greedy(kernel, setup),
        mean_(MeanEmbedding::Of(kernel, setup.target, setup.approximation, setup.job)) {}

 private:
  Index Select(std::span<const Index> rows, const Points<double>& candidates,
               std::span<Index> chosen) const override {
    IncrementalCholesky<double> cholesky(kernel().form(), candidates, std::ssize(chosen));
    std::vector<double> residuals(candidates.count());
    for (Index i = 0; i < candidates.count(); ++i) residuals[i] = mean_->values[rows[i]];
    for (Index n = 0; n < std::ssize(chosen); ++n) {
      Index best = -1;
      double best_gain = -1;
      for (Index i = 0; i < candidates.count(); ++i) {
        if (!cholesky.Independent(i)) continue;
        if (const double gain = residuals[i] * residuals[i] / cholesky.Variance(i);
            gain > best_gain) {
          best = i;
          best_gain = gain;
        }
      }
      if (best < 0) return n;
      chosen[n] = best;
      const double along = residuals[best] / std::sqrt(cholesky.Variance(best));
      const Buffer<double>& column = cholesky.Add(best);
      for (Index i = 0; i < candidates.count(); ++i) residuals[i] -= along * column[i];
    }
    return std::ssize(chosen);
  }

  std::shared_ptr<const MeanEmbedding> mean_;
};

SamplerPointer MakeSbq(const SamplerSetup& setup) {
  return std::make_shared<Sbq>(setup.kernel(), setup);
}

}  // namespace

Method SbqMethod() { return {.name = "sbq", .options = {kGreedyPool}, .make = MakeSbq}; }

}  // namespace varibatch
