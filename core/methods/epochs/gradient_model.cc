#include "core/methods/epochs/gradient_model.h"

namespace varibatch {

GradientModel GradientModel::Of(const SamplerSetup& setup,
                                std::shared_ptr<const Buffer<float>> weights) {
  GradientModel model{
      .sketch = nullptr, .signals = setup.spec.signals, .weights = std::move(weights)};
  if (setup.optional_kernel == nullptr) return model;
  // Revision 1 takes the features as they were given. Later ones give them a mean of 0 and a mean
  // square of 1, since what the layer really sees is seldom on the scale of what was uploaded.
  const bool as_given = setup.spec.revision == 1;
  const Kernel linear =
      setup.kernel().WithSpec({KernelType::kLinear, std::nullopt, !as_given, 0}, setup.job);
  model.sketch = setup.SketchOf(linear);
  if (as_given) {
    // The form's gain is 1, so the kernel's unit is the size of x.x' beside the bias's 1.
    model.bias = 1 / (1 + linear.unit());
    model.gain = linear.unit() * model.bias;
    return model;
  }
  const double mean_square = *setup.job.Share(linear.embedding().key() + "/mean-square", [&] {
    double sum = 0;
    for (Index row = 0; row < setup.dataset.rows(); ++row)
      sum += model.sketch->LengthsOf(row).squared;
    return sum / static_cast<double>(setup.dataset.rows());
  });
  model.gain = mean_square > 0 ? 1 / mean_square : 0;
  model.bias = 0.1;
  return model;
}

}  // namespace varibatch
