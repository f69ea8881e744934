#include "client/reference/compare/gradient_probe.h"

#include <algorithm>

namespace varibatch::compare {
namespace {

// Calls visit(first, count) with `gradient` set to the mean over those rows, for all rows in turn.
template <typename Visit>
void PassOverRows(train::Model& model, Index rows, std::span<float> gradient, const Visit& visit) {
  constexpr Index kRowsAtOnce = 256;
  const Buffer<Index> all = Iota(rows);
  const std::vector<float> ones(kRowsAtOnce, 1);
  for (Index first = 0; first < rows; first += kRowsAtOnce) {
    const Index count = std::min(kRowsAtOnce, rows - first);
    model.Gradient({all.Slice(first, first + count), std::span(ones).first(count)}, gradient);
    visit(first, count);
  }
}

}  // namespace

GradientProbe::GradientProbe(train::Model& model, Index rows)
    : model_(model),
      gradient_(std::ssize(model.parameters())),
      full_(gradient_.size()),
      sum_(gradient_.size()) {
  PassOverRows(model, rows, gradient_, [&](Index /*first*/, Index count) {
    const double share = static_cast<double>(count) / static_cast<double>(rows);
    for (Index i = 0; i < full_.size(); ++i) full_[i] += share * gradient_[i];
  });
}

void GradientProbe::Add(train::Batch batch) {
  model_.Gradient(batch, gradient_);
  for (Index i = 0; i < full_.size(); ++i) {
    const double difference = gradient_[i] - full_[i];
    sum_[i] += difference;
    sum_of_squares_ += difference * difference;
  }
  ++count_;
}

GradientError GradientProbe::Take(Index step) {
  const double count = std::exchange(count_, 0);
  const double total = std::exchange(sum_of_squares_, 0) / count;
  double squared_bias = 0;
  for (double& sum : sum_) {
    const double mean = std::exchange(sum, 0) / count;
    squared_bias += mean * mean;
  }
  return {step, total, total - squared_bias, 0};
}

Matrix AllSignals(train::Model& model, Index rows, Index classes) {
  Matrix signals = Matrix::Zeros(rows, classes);
  Buffer<float> gradient(std::ssize(model.parameters()));
  PassOverRows(model, rows, gradient, [&](Index first, Index /*count*/) {
    std::ranges::copy(model.signals(), signals.Row(first).data());
  });
  return signals;
}

double EquivalentBatchSize(double ratio, Index batch_size, Index rows) {
  const double per_row = 1 / static_cast<double>(rows);
  return 1 / (ratio * (1 / static_cast<double>(batch_size) - per_row) + per_row);
}

}  // namespace varibatch::compare
