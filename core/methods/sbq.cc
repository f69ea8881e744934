#include "core/methods/sbq.h"

#include "core/estimate/mean_embedding.h"
#include "core/kernel/incremental_cholesky.h"
#include "core/methods/greedy/greedy.h"

namespace varibatch {
namespace {

class Sbq final : public GreedyRule<double> {
 public:
  Sbq(const SamplerSetup& setup, Computation& computation)
      : GreedyRule(setup.kernel()), mean_(MeanEmbedding::Of(kernel(), setup.target, computation)) {}

  Index Choose(const GreedyRun<double>& run) const override {
    const Index count = run.candidates.count();
    IncrementalCholesky<double> cholesky(kernel().form(), run.candidates, run.picks());
    std::vector<double> residuals(count);
    std::vector<uint8_t> excluded(count);
    for (Index i = 0; i < count; ++i) residuals[i] = mean_->values[run.rows[i]];
    const auto pick = [&](Index place) {
      run.AfterPick(place, [&](Index other) { excluded[other] = 1; });
      if (!cholesky.Independent(place)) return;
      const double along = residuals[place] / std::sqrt(cholesky.Variance(place));
      const Buffer<double>& column = cholesky.Add(place);
      for (Index i = 0; i < count; ++i) residuals[i] -= along * column[i];
    };
    std::ranges::for_each(run.given, pick);
    for (Index n = 0; n < std::ssize(run.chosen); ++n) {
      Index best = -1;
      double best_gain = -1;
      for (Index i = 0; i < count; ++i) {
        if (!cholesky.Independent(i) || excluded[i] != 0) continue;
        if (const double gain = residuals[i] * residuals[i] / cholesky.Variance(i);
            gain > best_gain) {
          best = i;
          best_gain = gain;
        }
      }
      if (best < 0) return n;
      pick(run.chosen[n] = best);
    }
    return std::ssize(run.chosen);
  }

  void Report(Approximation& approximation) const override { mean_->Report(approximation); }

 private:
  std::shared_ptr<const MeanEmbedding> mean_;
};

}  // namespace

Method SbqMethod() { return WithGreedyRule<Sbq>({.name = "sbq"}); }

}  // namespace varibatch
