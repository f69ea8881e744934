#include "core/methods/epochs/stratified.h"

#include "core/methods/epochs/strata.h"

namespace varibatch {
namespace {

class Stratified final : public Sampler {
 public:
  Stratified(const Kernel& kernel, const SamplerSetup& setup)
      : batch_size_(setup.spec.batch_size), strata_(kernel, setup) {}

  void Draw(const DrawContext& context, Batches& batches) const override {
    strata_.Draw(context.sequence().Fork(0), batches);
    // Otherwise each rank would always get the same cells.
    const Random positions = context.sequence().Fork(1);
    for (Index step = batches.steps.first; step < batches.steps.last; ++step) {
      positions.Fork(step).Shuffle(batches.Rows(step));
    }
  }
  double work() const override { return 600.0 * batch_size_; }
  std::optional<Buffer<double>> ExactMarginals(Job& /*job*/) const override {
    return strata_.Marginals();
  }

 private:
  Index batch_size_;
  Strata strata_;
};

SamplerPointer MakeStratified(const SamplerSetup& setup) {
  return std::make_shared<Stratified>(setup.kernel(), setup);
}

}  // namespace

Method StratifiedMethod() { return {.name = "stratified", .make = MakeStratified}; }

}  // namespace varibatch
