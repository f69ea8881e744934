#pragma once

#include "client/reference/compare/comparison.h"

namespace varibatch::compare {

// Compares batch gradients with the full gradient, at the model's present parameters.
class GradientProbe {
 public:
  GradientProbe(train::Model& model, Index rows);

  void Add(train::Batch batch);
  // The error of the batches added since the last call, without its equivalent batch size.
  GradientError Take(Index step);

 private:
  train::Model& model_;
  Buffer<float> gradient_;
  Buffer<double> full_;
  // Of the differences from the full gradient.
  Buffer<double> sum_;
  double sum_of_squares_ = 0;
  double count_ = 0;
};

// Every row's signal under a classifier's present parameters.
Matrix AllSignals(train::Model& model, Index rows, Index classes);

// The size of a uniform batch whose error is `ratio` times that at `batch_size`. Drawn without
// replacement, a batch of k has an error proportional to 1/k - 1/N.
double EquivalentBatchSize(double ratio, Index batch_size, Index rows);

}  // namespace varibatch::compare
