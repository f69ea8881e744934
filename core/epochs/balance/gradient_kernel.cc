#include "core/epochs/balance/gradient_kernel.h"

#include <cmath>

namespace varibatch {
namespace {

class GradientKernel final : public PoolKernel {
 public:
  GradientKernel(GradientModel model, const SamplerSetup& setup, Computation& computation)
      : model_(std::move(model)),
        signals_(model_.signals),
        dataset_(*setup.dataset),
        form_{false, model_.gain, model_.bias, model_.bias} {
    if (setup.optional_kernel && std::ranges::count(signals_->reported, 0) > 0) {
      fallback_ = MakeFeatureKernel(setup, computation);
    }
  }

  int32_t GroupOf(Index row) const override {
    if (signals_->reported[row] != 0) return -1;
    return fallback_ ? fallback_->GroupOf(row) : 0;
  }

  Block Among(std::span<const Index> rows) const override {
    if (signals_->reported[rows[0]] == 0) return fallback_ ? fallback_->Among(rows) : Block{};
    const auto parts = std::make_shared<Parts>(
        model_.sketch ? model_.sketch->Gather(dataset_, rows) : Points<float>(std::ssize(rows), 1),
        GatherSignals(rows));
    float largest = 0;
    for (Index i = 0; i < std::ssize(rows); ++i) {
      largest =
          std::max(largest, parts->features.Diagonal(form_, i) * 2 * parts->signals.half_norms[i]);
    }
    return {[form = form_, parts](Index first, Index last, float* out) {
              const PointRange columns(parts->features, first, parts->features.count());
              const Panels<float>& signals = parts->signals.panels;
              const Index size = (last - first) * columns.padded();
              float* products = parts->products.Reserve(size);
              KernelRows(form, PointRange(parts->features, first, last), columns, out);
              Products(signals.From(first), last - first, signals,
                       {first, columns.last, signals.depth()}, products, columns.padded());
#pragma omp simd
              for (Index i = 0; i < size; ++i) out[i] *= products[i];
            },
            largest};
  }

 private:
  struct Parts {
    Points<float> features;
    Points<float> signals;
    Buffer<float> products = {};
  };

  // Scaled to at most 1, and with negligible values as 0, so that no product leaves float's range.
  Points<float> GatherSignals(std::span<const Index> rows) const {
    double largest = 1e-300;
    for (const Index row : rows) {
      for (const float value : signals_->Gradient(row)) {
        largest = std::max(largest, std::abs(double{value} * model_.WeightOf(row)));
      }
    }
    Points<float> points(std::ssize(rows), signals_->width());
    std::vector<float> scaled(signals_->width());
    for (Index i = 0; i < points.count(); ++i) {
      std::ranges::transform(signals_->Gradient(rows[i]), scaled.begin(), [&](double value) {
        value *= model_.WeightOf(rows[i]);
        return std::abs(value) < 1e-8 * largest ? 0 : static_cast<float>(value / largest);
      });
      points.Set(i, scaled.data(), 0);
    }
    return points;
  }

  GradientModel model_;
  std::shared_ptr<const Signals> signals_;
  const Dataset& dataset_;
  KernelForm form_;
  std::shared_ptr<const PoolKernel> fallback_;
};

}  // namespace

std::shared_ptr<const PoolKernel> MakeGradientKernel(GradientModel model, const SamplerSetup& setup,
                                                     Computation& computation) {
  return std::make_shared<GradientKernel>(std::move(model), setup, computation);
}

}  // namespace varibatch
