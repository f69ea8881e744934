#pragma once

#include <vector>

#include "client/reference/train/model.h"
#include "client/reference/train/multiplier.h"
#include "core/base/random.h"

namespace varibatch::train {

// A classifier under cross-entropy: softmax regression, after one layer of `hidden` rectified
// linear units unless that is 0.
class Network : public Model {
 public:
  Network(const Task& task, Index hidden, Random random);

  void Gradient(Batch batch, std::span<float> gradient) override;
  std::span<const float> signals() const override { return signals_; }
  Metrics Evaluate() override;
  void Save(const std::filesystem::path& folder) const override;

 private:
  // Its parameters are `outputs` rows of `inputs` weights, then the biases.
  struct Layer {
    Index inputs;
    Index outputs;
    Index offset;
    // For the rows in hand. On the way back, the loss's gradient takes the outputs' place.
    Buffer<float> values{};
    Multiplier forward{};
    Multiplier backward{};

    Index bias_offset() const { return offset + inputs * outputs; }
  };

  struct Score {
    double loss = 0;
    double accuracy = 0;
    double balanced_accuracy = 0;
  };

  Vectors WeightsOf(const Layer& layer) const;
  // Returns the rows' logits.
  float* Forward(const Dataset& data, std::span<const Index> rows);
  void Backward(size_t depth, Index count, std::span<float> gradient);
  Score ScoreOn(const Dataset& data);

  const Task& task_;
  Index classes_;
  std::vector<Layer> layers_;
  Buffer<float> inputs_;
  std::vector<float> signals_;
  Buffer<float> passed_back_;
  Multiplier passing_back_;
};

}  // namespace varibatch::train
