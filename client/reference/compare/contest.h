#pragma once

#include <string>
#include <vector>

#include "client/reference/compare/comparison.h"
#include "client/reference/train/descent.h"

namespace varibatch::compare {

struct ContestOptions {
  train::ServedRows rows;
  train::ModelOptions model;
  // Its learning rate is where tuning begins.
  train::OptimizerOptions optimizer;
  std::string metric;
  uint64_t first_seed = 0;
  Index seeds = 0;
  ShowStage on_progress;
};

// Has the server prepare the method, and notes its plan and the time that took.
void Prepare(const client::Client& client, const train::ServedRows& rows,
             const ShowStage& on_progress, MethodResult& method);

// Trains one model on one task from each method's batches, under the same conditions.
class Contest {
 public:
  Contest(const client::Client& client, const train::Task& task, ContestOptions options);

  // Throws client::Error if the server refuses the method.
  void Enter(MethodResult method);
  // The first method entered must be the reshuffle.
  Comparison Finish() &&;

 private:
  using Parameters = Buffer<float>;

  train::Sampling SamplingOf(size_t method, uint64_t seed) const;
  // Returns the parameters at each checkpoint. Leaves the run's metrics empty.
  std::vector<Parameters> Train(size_t method, uint64_t seed, double rate, Run& run);
  double Tune(size_t method, double first_guess);
  void RunSeeds(size_t method);
  // The id of the signals that the reshuffle would have fed back by that checkpoint, if any.
  std::string SignalsBefore(size_t checkpoint, Index batch_size);
  void MeasureGradients(size_t checkpoint);

  const client::Client& client_;
  const train::Task& task_;
  ContestOptions options_;
  // Evaluates parameters that other models reached.
  std::unique_ptr<train::Model> judge_;
  train::Metrics untrained_;
  Comparison comparison_;
  std::vector<Parameters> reshuffle_path_;
  std::string stage_;
};

}  // namespace varibatch::compare
