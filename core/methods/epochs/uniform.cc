#include "core/methods/epochs/uniform.h"

#include "core/plan/systematic.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

class Reshuffle final : public Sampler {
 public:
  Reshuffle(Index rows, Index batch_size) : rows_(rows), batch_size_(batch_size) {}

  void Draw(const Random& sequence, Batches& batches) const override {
    const Index length = CeilDiv(rows_, batch_size_);
    for (Index step = batches.steps.first; step < batches.steps.last; ++step) {
      const Random epoch = sequence.Fork(step / length);
      const Permutation shuffled(rows_, epoch);
      const std::span<Index> rows = batches.Rows(step);
      const Index first = step % length * batch_size_;
      const Index own = std::min(batch_size_, rows_ - first);
      shuffled.Fill(first, rows.first(own));
      if (own == batch_size_) continue;
      // The epoch's last batch is completed with rows of its earlier batches.
      Permutation(first, epoch.Fork(0)).Fill(0, rows.subspan(own));
      for (Index& repeat : rows.subspan(own)) repeat = shuffled(repeat);
    }
  }
  double work() const override { return 50.0 * batch_size_; }
  std::optional<Buffer<double>> ExactMarginals(Job& /*job*/) const override {
    return Buffer<double>();
  }

 private:
  Index rows_;
  Index batch_size_;
};

class Proportional final : public Sampler {
 public:
  explicit Proportional(const SamplerSetup& setup)
      : rows_(setup.target.rows()),
        batch_size_(setup.spec.batch_size),
        line_(Systematic::Unordered(setup.target, batch_size_, setup.job)) {}

  void Draw(const Random& sequence, Batches& batches) const override {
    for (Index step = batches.steps.first; step < batches.steps.last; ++step) {
      Random random = sequence.Fork(step);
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

}  // namespace

SamplerPointer MakeUniform(const SamplerSetup& setup) {
  if (!setup.target.even()) return std::make_shared<Proportional>(setup);
  return std::make_shared<Reshuffle>(setup.target.rows(), setup.spec.batch_size);
}

}  // namespace varibatch
