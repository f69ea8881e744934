#include "core/methods/dpp_map.h"

#include <limits>

#include "core/kernel/incremental_cholesky.h"
#include "core/methods/greedy/greedy.h"
#include "core/simd/arg_max.h"

namespace varibatch {
namespace {

class DppMap final : public GreedyRule<float> {
 public:
  DppMap(const SamplerSetup& setup, Computation& /*computation*/) : GreedyRule(setup.kernel()) {}

  Index Choose(const GreedyRun<float>& run) const override {
    constexpr float kExcluded = -std::numeric_limits<float>::infinity();
    const Points<float>& candidates = run.candidates;
    IncrementalCholesky<float> cholesky(kernel().form(), candidates, run.picks());
    // Where all prior variances are 1, leaving them out keeps nearly unexplained rows apart.
    std::vector<float> priors(candidates.padded(), kExcluded);
    const bool linear = kernel().spec().type == KernelType::kLinear;
    for (Index i = 0; i < candidates.count(); ++i) priors[i] = linear ? cholesky.Variance(i) : 0;
    const auto pick = [&](Index place) {
      run.AfterPick(place, [&](Index excluded) { priors[excluded] = kExcluded; });
      if (cholesky.Independent(place)) cholesky.Add(place);
    };
    std::ranges::for_each(run.given, pick);
    for (Index n = 0; n < std::ssize(run.chosen); ++n) {
      const Index best =
          ArgMax(priors.data(), -1, cholesky.explained().data(), candidates.padded());
      if (priors[best] == kExcluded || !cholesky.Independent(best)) return n;
      pick(run.chosen[n] = best);
    }
    return std::ssize(run.chosen);
  }
};

}  // namespace

Method DppMapMethod() { return WithGreedyRule<DppMap>({.name = "dpp_map", .takes_target = false}); }

}  // namespace varibatch
