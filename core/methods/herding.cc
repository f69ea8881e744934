#include "core/methods/herding.h"

#include <limits>

#include "core/estimate/rough_mean_embedding.h"
#include "core/methods/greedy/greedy.h"
#include "core/simd/arg_max.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

class Herding final : public GreedyRule<float> {
 public:
  // An equally weighted MMD depends on distances alone.
  Herding(const SamplerSetup& setup, Computation& computation)
      : GreedyRule(setup.kernel().ForDistances(computation)),
        mean_(RoughMeanEmbedding(kernel(), setup.target, computation)) {}

  Index Choose(const GreedyRun<float>& run) const override {
    constexpr float kExcluded = -std::numeric_limits<float>::infinity();
    const Points<float>& candidates = run.candidates;
    std::vector<float> attraction(candidates.padded(), kExcluded);
    std::vector<float> repulsion(candidates.padded());
    Buffer<float> values(candidates.padded());
    for (Index i = 0; i < candidates.count(); ++i) {
      attraction[i] = static_cast<float>(mean_->values[run.rows[i]]);
      repulsion[i] = candidates.Diagonal(kernel().form(), i) / 2;
    }
    Index picks = 0;
    const auto pick = [&](Index place) {
      ++picks;
      run.AfterPick(place, [&](Index excluded) { attraction[excluded] = kExcluded; });
      KernelRow(kernel().form(), candidates, place, values.data());
      AddScaled(values.data(), 1, candidates.count(), repulsion.data());
    };
    std::ranges::for_each(run.given, pick);
    for (Index n = 0; n < std::ssize(run.chosen); ++n) {
      const Index best = ArgMax(attraction.data(), -1 / static_cast<float>(picks + 1),
                                repulsion.data(), candidates.padded());
      if (attraction[best] == kExcluded) return n;
      pick(run.chosen[n] = best);
    }
    return std::ssize(run.chosen);
  }

  Index ValuesForCandidate(Index /*picks*/) const override { return 3; }
  void Report(Approximation& approximation) const override { mean_->Report(approximation); }

 private:
  std::shared_ptr<const MeanEmbedding> mean_;
};

}  // namespace

Method HerdingMethod() { return WithGreedyRule<Herding>({.name = "herding"}); }

}  // namespace varibatch
