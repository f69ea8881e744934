#pragma once

#include <string>
#include <vector>

#include "client/reference/train/model.h"

// What `varibatch compare` measured.
namespace varibatch::compare {

struct Checkpoint {
  Index step;
  // Of sampling and training, without preparation or evaluation.
  double seconds;
  train::Metrics metrics;
};

// One seed's training.
struct Run {
  std::vector<Checkpoint> curve;
  std::vector<train::Topic> topics;

  double Final(const std::string& metric) const { return curve.back().metrics.at(metric); }
};

// Batch gradients against the full gradient, at the parameters that the reshuffle had at `step`.
struct GradientError {
  Index step;
  // Their mean squared difference, and the part of it that is variance rather than bias.
  double total;
  double variance;
  // The size at which uniform batches have the same total.
  double equivalent_batch_size;
};

struct MethodResult {
  // As it follows --method on a command line.
  std::string name;
  bool baseline = false;
  Index batch_size = 0;
  double preparation_seconds = 0;
  double learning_rate = 0;
  std::vector<Run> runs{};
  std::vector<GradientError> gradient_errors{};
  // How often each row was trained on over all the runs, and how many of those were fills.
  std::vector<Index> draws{};
  Index filled = 0;
};

struct Comparison {
  std::string model;
  // What the learning rates are tuned for and the methods judged by.
  std::string metric;
  Index steps = 0;
  // The reshuffle comes first. Run i of every method starts from the same parameters.
  std::vector<MethodResult> methods{};
};

// 1 if more of the metric is better, otherwise -1.
inline double Direction(const std::string& metric) { return metric.ends_with("accuracy") ? 1 : -1; }

}  // namespace varibatch::compare
