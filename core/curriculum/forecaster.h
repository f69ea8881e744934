#pragma once

#include <limits>
#include <span>
#include <vector>

#include "core/curriculum/attribute_means.h"
#include "core/curriculum/blend.h"
#include "core/curriculum/process.h"

namespace varibatch {

// The enum of the same name, which defines each value.
enum class PromptStatus : uint8_t { kUnseen, kNeverSolved, kLearning, kAlwaysSolved };

struct PromptEstimate {
  Index visits;
  // NaN until the run has had a reward.
  double reward;
  double spread;
  PromptStatus status;
};

// Predicts a prompt's next group of rewards from three kinds of clue: prompts with similar
// features, prompts with the same attributes, and its own past. A pure function of the plan and the
// steps observed.
class Forecaster {
 public:
  explicit Forecaster(const CurriculumPlan& plan);
  static Index Bytes(const CurriculumPlan& plan);

  void Observe(std::span<const RewardGroup> step);

  // Each row's expected spread, as a multiple of a usual one that is not 0.
  std::vector<double> Spreads(std::span<const Index> rows) const;
  std::vector<PromptEstimate> Estimates(std::span<const Index> rows) const;

 private:
  // What a prompt's latest group was. Those that come again have mostly varied, and say nothing of
  // the others, so each kind has a Blend of its own.
  enum Latest : uint8_t { kNone, kFlat, kVaried };

  // A prompt's own past. Its later groups count for more.
  struct Past {
    double spread = 0;
    double mean = 0;
    // The reward that every rollout has had, or NaN.
    double only_reward = 0;
    float time = 0;
    float evidence = 0;
    int32_t visits = 0;
    Latest latest = kNone;
  };

  std::vector<Scores> Predict(std::span<const Index> rows) const;
  void GatherClues(Index row, const GaussianProcess::Prediction& similar,
                   std::vector<double>& clues) const;
  std::vector<Scores> Score(std::span<const RewardGroup> groups, std::span<const Index> rows);
  void Remember(const RewardGroup& group, Scores scores);
  PromptStatus StatusOf(const Past& past) const;

  // Time is in units of how long evidence lasts.
  double step_time_;
  double time_ = 0;
  RunningScale spreads_;
  RunningScale means_;
  double lowest_mean_ = std::numeric_limits<double>::infinity();
  double highest_mean_ = -std::numeric_limits<double>::infinity();
  GaussianProcess process_;
  std::vector<AttributeMeans> attributes_;
  std::vector<Past> pasts_;
  std::array<Blend, 3> blends_;
};

}  // namespace varibatch
