#include "core/epochs/balance/gradient_model.h"

namespace varibatch {

GradientModel GradientModel::Of(const SamplerSetup& setup,
                                std::shared_ptr<const Buffer<float>> weights,
                                Computation& computation) {
  GradientModel model{
      .sketch = nullptr, .signals = setup.spec.signals, .weights = std::move(weights)};
  if (!setup.optional_kernel) return model;
  // The features get a mean of 0 and a mean square of 1, since what the layer really sees is seldom
  // on the scale of what was uploaded.
  const Embedding centred(setup.dataset, /*center=*/true, /*normalize=*/false, computation);
  model.sketch = Sketch::Of(centred, computation, setup.sketch_form());
  struct MeanSquare {
    double value;
  };
  const auto mean_square = computation.Share({centred}, [&] {
    double sum = 0;
    for (Index row = 0; row < centred.rows(); ++row) sum += model.sketch->LengthsOf(row).squared;
    return MeanSquare{sum / static_cast<double>(centred.rows())};
  });
  model.gain = mean_square->value > 0 ? 1 / mean_square->value : 0;
  model.bias = 0.1;
  return model;
}

}  // namespace varibatch
