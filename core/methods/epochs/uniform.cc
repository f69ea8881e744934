#include "core/methods/epochs/uniform.h"

#include "core/plan/systematic.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

class Reshuffle final : public Sampler {
 public:
  explicit Reshuffle(const Schedule& schedule) : schedule_(schedule) {}

  void Draw(const DrawContext& context, Batches& batches) const override {
    const Index count = schedule_.drawable_rows();
    for (Index step = batches.steps.first; step < batches.steps.last; ++step) {
      const Random epoch = context.sequence().Fork(schedule_.EpochOf(step));
      const Permutation shuffled(count, epoch);
      const std::span<Index> rows = batches.Rows(step);
      const Index first = schedule_.PlaceInEpoch(step) * batches.batch_size;
      const Index own = std::min(batches.batch_size, count - first);
      shuffled.Fill(first, rows.first(own));
      if (own == batches.batch_size) continue;
      // The epoch's last batch is completed with rows of its earlier batches.
      Permutation(first, epoch.Fork(0)).Fill(0, rows.subspan(own));
      for (Index& repeat : rows.subspan(own)) repeat = shuffled(repeat);
    }
  }
  double work() const override { return 50.0 * schedule_.batch_size(); }
  std::optional<Buffer<double>> ExactMarginals(Job& /*job*/) const override {
    return Buffer<double>();
  }

 private:
  Schedule schedule_;
};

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

SamplerPointer MakeUniform(const SamplerSetup& setup) {
  if (!setup.target.even()) return std::make_shared<Proportional>(setup);
  return std::make_shared<Reshuffle>(setup.schedule);
}

}  // namespace

Method UniformMethod() { return {.name = "uniform", .uses_kernel = false, .make = MakeUniform}; }

}  // namespace varibatch
