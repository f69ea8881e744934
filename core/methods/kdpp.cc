#include "core/methods/kdpp.h"

#include <bit>

#include "core/kernel/linear_algebra.h"
#include "core/methods/fill/filler.h"
#include "core/methods/repulsive/dpp.h"

namespace varibatch {
namespace {

Dpp DppOfRows(const Kernel& kernel, const SamplerSetup& setup, Computation& computation) {
  // Batch sizes in the same octave share an approximation.
  const auto wanted = static_cast<Index>(std::bit_ceil<uint64_t>(4 * setup.spec.batch_size));
  const Index width =
      Spectrum::IsExact(kernel) ? 0 : std::clamp<Index>(wanted, 512, kLargestDecomposition);
  return {{DppOver::kRows, kernel, setup.target, width},
          [&] { return Spectrum::Of(kernel, setup.target.Probabilities(), width, computation); },
          setup.spec.batch_size,
          computation};
}

class Kdpp final : public Sampler {
 public:
  Kdpp(const Kernel& kernel, const SamplerSetup& setup, Computation& computation)
      : batch_size_(setup.spec.batch_size),
        filler_(kernel, setup, computation),
        dpp_(DppOfRows(kernel, setup, computation)) {}

  void Draw(const DrawContext& context, Batches& batches) const override {
    dpp_.Draw(context, batches, [&](Random& random, std::span<Index> rows, Index drawn) {
      return filler_.Fill(random, rows, drawn);
    });
  }
  void Report(Approximation& approximation) const override {
    if (const double error = dpp_.spectrum().trace_error; error >= 0) {
      approximation.kernel_trace_error = error;
    }
  }
  double work() const override { return Dpp::Work(batch_size_); }
  Index draw_bytes() const override { return dpp_.draw_bytes() + filler_.Bytes(batch_size_); }
  std::optional<Buffer<double>> ExactMarginals(Computation& computation) const override {
    if (dpp_.size() < batch_size_) return std::nullopt;
    return dpp_.Marginals(computation);
  }

 private:
  Index batch_size_;
  Filler filler_;
  Dpp dpp_;
};

SamplerPointer MakeKdpp(const SamplerSetup& setup, Computation& computation) {
  return std::make_shared<Kdpp>(setup.kernel(), setup, computation);
}

}  // namespace

Method KdppMethod() {
  return {.name = "kdpp", .default_kernel = KernelType::kCosine, .make = MakeKdpp};
}

}  // namespace varibatch
