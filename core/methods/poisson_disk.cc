#include "core/methods/poisson_disk.h"

#include "core/kernel/pair_sample.h"
#include "core/methods/fill/filler.h"
#include "core/methods/repulsive/conflict_graph.h"
#include "core/methods/repulsive/dart_board.h"

namespace varibatch {
namespace {

constexpr Option<double> kRadius{.name = "radius", .lowest = 0};

class PoissonDisk final : public Sampler {
 public:
  PoissonDisk(const Kernel& kernel, const SamplerSetup& setup, double radius,
              Computation& computation)
      : kernel_(kernel),
        batch_size_(setup.spec.batch_size),
        limits_(kernel.LimitsFor(radius)),
        filler_(kernel, setup, computation),
        darts_(setup.target, computation) {
    if (ConflictGraph::Suits(kernel)) {
      graph_ = ConflictGraph::Of(kernel, radius, computation);
    } else {
      coded_ = CodedRows::Of(kernel.embedding(), computation);
    }
  }

  void Draw(const DrawContext& context, Batches& batches) const override {
    std::unique_ptr<DartBoard> board;
    if (!graph_) board = std::make_unique<DartBoard>(kernel_, *coded_, limits_, batch_size_);
    for (Index step = batches.steps.first; step < batches.steps.last; ++step) {
      context.ThrowIfCancelled();
      Random random = context.sequence().Fork(step);
      const std::span<Index> rows = batches.Rows(step);
      const Index accepted =
          board ? board->Throw(darts_, random, rows) : graph_->Throw(darts_, random, rows);
      batches.filled[step - batches.steps.first] = filler_.Fill(random, rows, accepted);
    }
  }

  double work() const override {
    return graph_ ? (1e4 + 10.0 * batch_size_) * batch_size_
                  : (1e4 + 60.0 * batch_size_) * batch_size_;
  }
  Index draw_bytes() const override {
    return filler_.Bytes(batch_size_) + (graph_ ? 0 : DartBoard::Bytes(kernel_, batch_size_));
  }
  // The first dart is always accepted.
  bool reaches_support() const override { return true; }

 private:
  Kernel kernel_;
  Index batch_size_;
  ConflictLimits limits_;
  Filler filler_;
  Darts darts_;
  // One or the other.
  std::shared_ptr<const ConflictGraph> graph_;
  std::shared_ptr<const CodedRows> coded_;
};

struct DefaultRadius {
  double value;
};

OptionValues WithRadius(const SamplerSetup& setup, Computation& computation) {
  if (setup.spec.options.Find(kRadius)) return setup.spec.options;
  const Kernel kernel = setup.kernel().ForDistances(computation);
  const auto radius = computation.Share({kernel}, [&] {
    const auto distance = [&](const PairSample::Pair& pair) {
      return kernel.Distance(pair.squared_distance, pair.same_class);
    };
    return DefaultRadius{PairSample::Of(kernel.embedding(), computation)->Quantile(0.5, distance) /
                         2};
  });
  return setup.spec.options.With(kRadius, radius->value);
}

SamplerPointer MakePoissonDisk(const SamplerSetup& setup, Computation& computation) {
  return std::make_shared<PoissonDisk>(setup.kernel().ForDistances(computation), setup,
                                       setup.spec.options.Get(kRadius), computation);
}

}  // namespace

Method PoissonDiskMethod() {
  return {.name = "poisson_disk",
          .options = {kRadius},
          .default_kernel = KernelType::kCosine,
          .resolve = WithRadius,
          .make = MakePoissonDisk};
}

}  // namespace varibatch
