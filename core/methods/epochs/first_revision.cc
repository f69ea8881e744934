#include "core/methods/epochs/first_revision.h"

#include "core/plan/systematic.h"

namespace varibatch {
namespace {

class Proportional final : public Sampler {
 public:
  explicit Proportional(const SamplerSetup& setup)
      : rows_(setup.target.rows()),
        batch_size_(setup.spec.batch_size),
        line_(Systematic::Unordered(setup.target, batch_size_, setup.job)) {}

  void Draw(const DrawContext& context, Batches& batches) const override {
    for (Index step = batches.steps.first; step < batches.steps.last; ++step) {
      Random random = context.sequence().Fork(step);
      line_->Draw(random, batches.Rows(step));
      random.Shuffle(batches.Rows(step));
    }
  }
  double work() const override { return 2000.0 * batch_size_; }
  std::optional<Buffer<double>> ExactMarginals(Job& /*job*/) const override {
    return line_->Marginals(rows_);
  }

 private:
  Index rows_;
  Index batch_size_;
  std::shared_ptr<const Systematic> line_;
};

class FreshStrata final : public Deal {
 public:
  explicit FreshStrata(const SamplerSetup& setup)
      : rows_(setup.target.rows()),
        line_(Systematic::Stratified(setup.kernel(), setup.target, setup.spec.batch_size,
                                     setup.job)) {}

  void Draw(const DrawContext& context, Batches& batches,
            std::span<int32_t> /*blocks*/) const override {
    const Random sequence = context.sequence().Fork(0);
    for (Index step = batches.steps.first; step < batches.steps.last; ++step) {
      Random random = sequence.Fork(step);
      line_->Draw(random, batches.Rows(step));
    }
  }
  Buffer<double> Marginals() const override { return line_->Marginals(rows_); }

 private:
  Index rows_;
  std::shared_ptr<const Systematic> line_;
};

}  // namespace

SamplerPointer DrawProportionalAfresh(const SamplerSetup& setup) {
  return std::make_shared<Proportional>(setup);
}

DealPointer DealStrataAfresh(const SamplerSetup& setup) {
  return std::make_shared<FreshStrata>(setup);
}

}  // namespace varibatch
