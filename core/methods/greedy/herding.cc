#include "core/methods/greedy/herding.h"

#include <limits>

#include "core/methods/greedy/greedy.h"
#include "core/methods/greedy/rough_mean_embedding.h"
#include "core/simd/arg_max.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

class Herding final : public Greedy<float> {
 public:
  Herding(const Kernel& kernel, const SamplerSetup& setup)
      : Greedy(kernel, setup),
        mean_(RoughMeanEmbedding(kernel, setup.target, setup.approximation, setup.job)) {}

 private:
  Index Select(std::span<const Index> rows, const Points<float>& candidates,
               std::span<Index> chosen) const override {
    constexpr float kExcluded = -std::numeric_limits<float>::infinity();
    std::vector<float> attraction(candidates.padded(), kExcluded);
    std::vector<float> repulsion(candidates.padded());
    Buffer<float> values(candidates.padded());
    for (Index i = 0; i < candidates.count(); ++i) {
      attraction[i] = static_cast<float>(mean_->values[rows[i]]);
      repulsion[i] = candidates.Diagonal(kernel().form(), i) / 2;
    }
    for (Index n = 0; n < std::ssize(chosen); ++n) {
      chosen[n] = ArgMax(attraction.data(), -1 / static_cast<float>(n + 1), repulsion.data(),
                         candidates.padded());
      attraction[chosen[n]] = kExcluded;
      KernelRow(kernel().form(), candidates, chosen[n], values.data());
      AddScaled(values.data(), 1, candidates.count(), repulsion.data());
    }
    return std::ssize(chosen);
  }

  std::shared_ptr<const MeanEmbedding> mean_;
};

SamplerPointer MakeHerding(const SamplerSetup& setup) {
  // An equally weighted MMD depends on distances alone.
  return std::make_shared<Herding>(setup.kernel().ForDistances(setup.job), setup);
}

}  // namespace

Method HerdingMethod() {
  return {.name = "herding", .options = {kGreedyPool}, .make = MakeHerding};
}

}  // namespace varibatch
