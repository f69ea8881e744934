#include "client/reference/train/network.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "client/reference/train/softmax.h"
#include "core/base/error.h"
#include "core/io/npy.h"
#include "core/simd/vectors.h"

namespace varibatch::train {
namespace {

constexpr Index kRowsAtOnce = 192;
constexpr Index kMostEvaluatedRows = 100'000;

}  // namespace

Network::Network(const Task& task, Index hidden, Random random)
    : task_(task), classes_(task.train->labels.class_count()) {
  if (classes_ < 2) {
    Fail(Reason::kLabelsRequired,
         "a classifier needs labels of two classes or more; give --labels, or --model kmeans");
  }
  if (task.test != nullptr && task.test->labels.empty()) {
    Fail(Reason::kLabelsRequired, "the test rows have no labels; give --test-labels");
  }
  Index inputs = task.train->source_columns();
  Index size = 0;
  for (const Index outputs : hidden > 0 ? std::vector{hidden, classes_} : std::vector{classes_}) {
    layers_.push_back({inputs, outputs, size});
    size += (inputs + 1) * outputs;
    inputs = outputs;
  }
  parameters_ = Buffer<float>(size);
  if (hidden == 0) return;
  // Uniform weights that give each unit's input a variance of about 1.
  for (const Layer& layer : layers_) {
    const double squared_norm =
        layer.offset == 0 ? Standardizer::kMeanSquaredNorm : static_cast<double>(hidden);
    for (float& weight : parameters_.Slice(layer.offset, layer.bias_offset())) {
      weight = static_cast<float>((2 * random.Unit() - 1) * std::sqrt(3 / squared_norm));
    }
  }
}

Vectors Network::WeightsOf(const Layer& layer) const {
  return {&parameters_[layer.offset], layer.outputs, layer.inputs};
}

float* Network::Forward(const Dataset& data, std::span<const Index> rows) {
  const Index count = std::ssize(rows);
  float* values = inputs_.Reserve(count * data.source_columns());
  task_.standardizer.Gather(data, rows, values);
  for (Layer& layer : layers_) {
    const Vectors inputs{values, count, layer.inputs};
    values = layer.values.Reserve(count * layer.outputs);
    layer.forward.Multiply(inputs, WeightsOf(layer), values);
    for (Index i = 0; i < count; ++i) {
      AddScaled(&parameters_[layer.bias_offset()], 1, layer.outputs, values + i * layer.outputs);
    }
    if (&layer == &layers_.back()) break;
    for (Index i = 0; i < count * layer.outputs; ++i) values[i] = std::max(values[i], 0.0F);
  }
  return values;
}

void Network::Backward(size_t depth, Index count, std::span<float> gradient) {
  Layer& layer = layers_[depth];
  float* inputs = depth == 0 ? inputs_.data() : layers_[depth - 1].values.data();
  const Vectors errors{layer.values.data(), count, layer.outputs};
  layer.backward.Multiply(errors.Transposed(), Vectors{inputs, count, layer.inputs}.Transposed(),
                          &gradient[layer.offset]);
  float* bias = &gradient[layer.bias_offset()];
  std::fill_n(bias, layer.outputs, 0);
  for (Index i = 0; i < count; ++i) {
    AddScaled(errors.data + i * layer.outputs, 1, layer.outputs, bias);
  }
  if (depth == 0) return;
  float* passed = passed_back_.Reserve(count * layer.inputs);
  passing_back_.Multiply(errors, WeightsOf(layer).Transposed(), passed);
  for (Index i = 0; i < count * layer.inputs; ++i) inputs[i] = inputs[i] > 0 ? passed[i] : 0;
}

void Network::Gradient(Batch batch, std::span<float> gradient) {
  const Index count = std::ssize(batch.rows);
  float* logits = Forward(*task_.train, batch.rows);
  signals_.clear();
  for (Index i = 0; i < count; ++i) {
    const std::span<float> errors(logits + i * classes_, classes_);
    const Index truth = task_.train->ClassOf(batch.rows[i]);
    Softmax(errors, truth);
    errors[truth] -= 1;
    signals_.insert(signals_.end(), errors.begin(), errors.end());
    for (float& error : errors) error *= batch.weights[i] / static_cast<float>(count);
  }
  for (size_t depth = layers_.size(); depth-- > 0;) Backward(depth, count, gradient);
}

Network::Score Network::ScoreOn(const Dataset& data) {
  const std::vector<Index> rows = SomeRows(data, kMostEvaluatedRows);
  const Index count = std::ssize(rows);
  std::vector<double> seen(classes_);
  std::vector<double> right(classes_);
  Score score;
  for (Index first = 0; first < count; first += kRowsAtOnce) {
    const auto part = std::span(rows).subspan(first, std::min(kRowsAtOnce, count - first));
    float* next = Forward(data, part);
    for (const Index row : part) {
      const std::span<float> logits(std::exchange(next, next + classes_), classes_);
      Index truth = data.ClassOf(row);
      if (&data != task_.train.get()) truth = task_.train_class_of[truth];
      ++seen[truth];
      if (std::ranges::max_element(logits) - logits.begin() == truth) ++right[truth];
      score.loss += Softmax(logits, truth) / static_cast<double>(count);
    }
  }
  score.accuracy = std::reduce(right.begin(), right.end()) / static_cast<double>(count);
  const auto present = static_cast<double>(classes_ - std::ranges::count(seen, 0.0));
  for (Index c = 0; c < classes_; ++c) {
    if (seen[c] > 0) score.balanced_accuracy += right[c] / seen[c] / present;
  }
  return score;
}

Metrics Network::Evaluate() {
  const Score train = ScoreOn(*task_.train);
  Metrics metrics = {{"train_loss", train.loss}, {"train_accuracy", train.accuracy}};
  if (task_.test == nullptr) return metrics;
  const Score test = ScoreOn(*task_.test);
  metrics.insert({{"test_loss", test.loss},
                  {"test_accuracy", test.accuracy},
                  {"test_balanced_accuracy", test.balanced_accuracy}});
  return metrics;
}

void Network::Save(const std::filesystem::path& folder) const {
  for (const Layer& layer : layers_) {
    const Index bias_offset = layer.bias_offset();
    auto weights = Buffer<float>::CopyOf(parameters_.Slice(layer.offset, bias_offset));
    auto bias = Buffer<float>::CopyOf(parameters_.Slice(bias_offset, bias_offset + layer.outputs));
    if (layer.offset == 0) task_.standardizer.FoldInto(weights, bias);
    const std::string prefix = &layer == &layers_.back() ? "" : "hidden_";
    WriteNpy<float>(folder / (prefix + "weights.npy"), weights, {layer.outputs, layer.inputs});
    WriteNpy<float>(folder / (prefix + "bias.npy"), bias, {layer.outputs});
  }
}

}  // namespace varibatch::train
