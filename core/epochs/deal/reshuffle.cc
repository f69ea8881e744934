#include "core/epochs/deal/reshuffle.h"

#include "core/simd/permutation.h"

namespace varibatch {
namespace {

class Reshuffle final : public Sampler {
 public:
  explicit Reshuffle(const SamplerSetup& setup)
      : schedule_(setup.schedule), target_(setup.target) {}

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
    if (target_.even()) return;
    for (Index& row : batches.indices) row = target_.SupportRow(row);
  }
  double work() const override { return 50.0 * schedule_.batch_size(); }
  std::optional<Buffer<double>> ExactMarginals(Computation& /*computation*/) const override {
    return Buffer<double>();
  }

 private:
  Schedule schedule_;
  Target target_;
};

}  // namespace

SamplerPointer MakeReshuffle(const SamplerSetup& setup) {
  return std::make_shared<Reshuffle>(setup);
}

}  // namespace varibatch
