#include "core/methods/greedy/dpp_map.h"

#include <limits>

#include "core/kernel/incremental_cholesky.h"
#include "core/methods/greedy/greedy.h"
#include "core/simd/arg_max.h"

namespace varibatch {
namespace {

class DppMap final : public Greedy<float> {
 public:
  DppMap(const Kernel& kernel, const SamplerSetup& setup) : Greedy(kernel, setup) {}

 private:
  Index Select(std::span<const Index> /*rows*/, const Points<float>& candidates,
               std::span<Index> chosen) const override {
    constexpr float kExcluded = -std::numeric_limits<float>::infinity();
    IncrementalCholesky<float> cholesky(kernel().form(), candidates, std::ssize(chosen));
    // Where all prior variances are 1, leaving them out keeps nearly unexplained rows apart.
    std::vector<float> priors(candidates.padded(), kExcluded);
    const bool linear = kernel().spec().type == KernelType::kLinear;
    for (Index i = 0; i < candidates.count(); ++i) priors[i] = linear ? cholesky.Variance(i) : 0;
    for (Index n = 0; n < std::ssize(chosen); ++n) {
      const Index best =
          ArgMax(priors.data(), -1, cholesky.explained().data(), candidates.padded());
      if (!cholesky.Independent(best)) return n;
      chosen[n] = best;
      priors[best] = kExcluded;
      cholesky.Add(best);
    }
    return std::ssize(chosen);
  }
};

SamplerPointer MakeDppMap(const SamplerSetup& setup) {
  return std::make_shared<DppMap>(setup.kernel(), setup);
}

}  // namespace

Method DppMapMethod() {
  return {.name = "dpp_map", .options = {kGreedyPool}, .takes_target = false, .make = MakeDppMap};
}

}  // namespace varibatch
