#include "core/epochs/balance/pool_kernel.h"

#include "core/kernel/sketch.h"

namespace varibatch {
namespace {

class FeatureKernel final : public PoolKernel {
 public:
  FeatureKernel(const SamplerSetup& setup, Computation& computation)
      : kernel_(setup.kernel().ForDistances(computation)),
        sketch_(Sketch::Of(kernel_.embedding(), computation, setup.sketch_form())) {}

  int32_t GroupOf(Index row) const override {
    return kernel_.separates_classes() ? kernel_.dataset().ClassOf(row) : 0;
  }

  Block Among(std::span<const Index> rows) const override {
    const auto points = std::make_shared<Points<float>>(sketch_->Gather(kernel_.dataset(), rows));
    RoundForSpeed(kernel_.form(), *points);
    const Index longest = std::ranges::max_element(points->half_norms) - points->half_norms.begin();
    return {[form = kernel_.form(), points](Index first, Index last, float* out) {
              KernelRows(form, PointRange(*points, first, last),
                         PointRange(*points, first, points->count()), out);
            },
            points->Diagonal(kernel_.form(), longest)};
  }

 private:
  Kernel kernel_;
  std::shared_ptr<const Sketch> sketch_;
};

}  // namespace

std::shared_ptr<const PoolKernel> MakeFeatureKernel(const SamplerSetup& setup,
                                                    Computation& computation) {
  return std::make_shared<FeatureKernel>(setup, computation);
}

}  // namespace varibatch
