#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "client/reference/train/model.h"
#include "varibatch/v1/sampler.pb.h"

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
  // In a comparison of lengths, the tokens of each of the first steps.
  std::vector<Index> step_tokens;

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
  // As it was asked for, without the defaults that the server fills in.
  v1::SamplerSpec spec{};
  bool feedback = false;
  // Empty for a sampler that is not Varibatch's, which is shown and not judged.
  std::string plan_id{};
  // A rank's micro-batches a step, in a comparison of lengths.
  Index parts = 0;
  double preparation_seconds = 0;
  double learning_rate = 0;
  std::vector<Run> runs{};
  std::vector<GradientError> gradient_errors{};
  // How often each row was trained on over all the runs, and how many of those were fills.
  std::vector<Index> draws{};
  Index filled = 0;
};

// The `model` of a comparison that trains none, and measures the padding of batches.
inline constexpr std::string_view kLengths = "lengths";

struct Comparison {
  std::string model;
  // What the learning rates are tuned for and the methods judged by.
  std::string metric;
  Index steps = 0;
  // The reshuffle comes first. Run i of every method starts from the same parameters.
  std::vector<MethodResult> methods{};
  Index world_size = 1;
};

using ShowStage = std::function<void(std::string_view stage, double fraction)>;

// 1 if more of the metric is better, otherwise -1.
inline double Direction(std::string_view metric) {
  return metric.ends_with("accuracy") || metric.ends_with("recall") ? 1 : -1;
}

}  // namespace varibatch::compare
