#include "core/curriculum/forecaster.h"

#include <algorithm>
#include <cmath>

namespace varibatch {
namespace {

// Evidence lasts for so many groups, or for so many steps if those hold more.
constexpr double kMemoryGroups = 6400;
constexpr double kMemorySteps = 32;
// What a prompt's past counts for after each new group.
constexpr float kPastKept = 0.7F;

// In the order of GatherClues.
std::vector<Scores> PriorWeights(size_t attributes, double own) {
  const double others = own > 0 ? 1 - own : 0.5;
  std::vector<Scores> prior{{own, 0}, {}, {}, {0, own}, {}, {}, {}, {}};
  for (const double noise : GaussianProcess::kNoises) {
    const double weight = noise == GaussianProcess::kNoises[1] ? others : 0;
    prior.insert(prior.end(), {{weight, 0}, {0, weight}});
  }
  for (size_t i = 0; i < attributes; ++i) {
    const double weight = others / static_cast<double>(attributes);
    prior.insert(prior.end(), {{weight, 0}, {0, weight}});
  }
  return prior;
}

}  // namespace

Forecaster::Forecaster(const CurriculumPlan& plan)
    : step_time_(std::min(plan.batch_size / kMemoryGroups, 1 / kMemorySteps)),
      process_(plan),
      attributes_(AttributeMeans::Of(plan.attributes)),
      pasts_(plan.dataset->rows()),
      blends_{Blend(PriorWeights(attributes_.size(), 0)),
              Blend(PriorWeights(attributes_.size(), 0.85)),
              Blend(PriorWeights(attributes_.size(), 0.6))} {}

Index Forecaster::Bytes(const CurriculumPlan& plan) {
  return plan.dataset->rows() * Index{sizeof(Past)} + AttributeMeans::Bytes(plan.attributes) +
         GaussianProcess::Bytes();
}

// A mean enters with its square, since the spread is greatest between failure and success.
void Forecaster::GatherClues(Index row, const GaussianProcess::Prediction& similar,
                             std::vector<double>& clues) const {
  const Past& past = pasts_[row];
  const Scores own =
      past.visits > 0 ? Scores{spreads_.Score(past.spread), means_.Score(past.mean)} : Scores{};
  const double sureness = past.evidence / (past.evidence + 1.0);
  const double freshness = 1 / (1 + std::max(0.0, time_ - past.time));
  clues = {own.spread,
           own.spread * sureness,
           own.spread * freshness,
           own.mean,
           own.mean * own.mean,
           sureness,
           1,
           similar[1].mean * similar[1].mean};
  const auto add = [&](Scores scores) {
    clues.push_back(scores.spread);
    clues.push_back(scores.mean);
  };
  for (const Scores& scores : similar) add(scores);
  for (const AttributeMeans& attribute : attributes_) add(attribute.Predict(row, time_));
}

std::vector<Scores> Forecaster::Predict(std::span<const Index> rows) const {
  constexpr size_t kAhead = 16;
  const auto similar = process_.Predict(rows);
  std::vector<Scores> predictions(rows.size());
  std::vector<double> clues;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kAhead < rows.size()) {
      __builtin_prefetch(&pasts_[rows[i + kAhead]]);
      for (const AttributeMeans& attribute : attributes_) attribute.Prefetch(rows[i + kAhead]);
    }
    GatherClues(rows[i], similar[i], clues);
    predictions[i] = blends_[pasts_[rows[i]].latest].Predict(clues);
  }
  return predictions;
}

std::vector<Scores> Forecaster::Score(std::span<const RewardGroup> groups,
                                      std::span<const Index> rows) {
  std::vector<double> means;
  std::vector<double> spreads;
  for (const RewardGroup& group : groups) {
    means.push_back(group.mean);
    spreads.push_back(group.spread);
    lowest_mean_ = std::min(lowest_mean_, group.mean);
    highest_mean_ = std::max(highest_mean_, group.mean);
  }
  means_.Add(means, 1 - step_time_);
  // One rollout has no spread, so its distance from the expected reward stands in.
  if (std::ranges::find(groups, 1, &RewardGroup::rollouts) != groups.end()) {
    const std::vector<Scores> expected = Predict(rows);
    for (size_t i = 0; i < groups.size(); ++i) {
      if (groups[i].rollouts > 1) continue;
      spreads[i] = means_.unit() * std::abs(means_.Score(means[i]) - expected[i].mean);
    }
  }
  spreads_.Add(spreads, 1 - step_time_);
  std::vector<Scores> scores(groups.size());
  for (size_t i = 0; i < groups.size(); ++i) {
    scores[i] = {spreads_.Score(spreads[i]), means_.Score(means[i])};
  }
  return scores;
}

void Forecaster::Remember(const RewardGroup& group, Scores scores) {
  for (AttributeMeans& attribute : attributes_) attribute.Observe(group.row, scores, time_);
  Past& past = pasts_[group.row];
  const bool is_same = group.spread == 0 && (past.visits == 0 || past.only_reward == group.mean);
  past.only_reward = is_same ? group.mean : std::numeric_limits<double>::quiet_NaN();
  past.evidence = kPastKept * past.evidence + 1;
  const double share = 1.0 / past.evidence;
  past.spread = (1 - share) * past.spread + share * spreads_.ValueOf(scores.spread);
  past.mean = (1 - share) * past.mean + share * means_.ValueOf(scores.mean);
  past.time = static_cast<float>(time_);
  past.latest = group.spread > 0 ? kVaried : kFlat;
  ++past.visits;
}

void Forecaster::Observe(std::span<const RewardGroup> step) {
  std::vector<RewardGroup> groups;
  std::vector<Index> rows;
  for (const RewardGroup& group : step) {
    if (group.rollouts == 0) continue;
    groups.push_back(group);
    rows.push_back(group.row);
  }
  const std::vector<Scores> scores = Score(groups, rows);
  // The blends learn from the clues as they stood before this step.
  const auto similar = process_.Predict(rows);
  std::vector<double> clues;
  for (size_t i = 0; i < rows.size(); ++i) {
    GatherClues(rows[i], similar[i], clues);
    blends_[pasts_[rows[i]].latest].Observe(clues, scores[i]);
  }
  for (Blend& blend : blends_) blend.Fit();
  time_ += step_time_;
  process_.Observe(rows, scores, 1 - step_time_);
  for (size_t i = 0; i < rows.size(); ++i) Remember(groups[i], scores[i]);
}

std::vector<double> Forecaster::Spreads(std::span<const Index> rows) const {
  std::vector<double> spreads(rows.size());
  if (spreads_.unit() == 0) return spreads;
  const double usual = spreads_.ValueOf(0) / spreads_.unit();
  std::ranges::transform(Predict(rows), spreads.begin(),
                         [&](Scores scores) { return std::max(0.0, usual + scores.spread); });
  return spreads;
}

PromptStatus Forecaster::StatusOf(const Past& past) const {
  if (past.visits == 0) return PromptStatus::kUnseen;
  if (std::isnan(past.only_reward)) return PromptStatus::kLearning;
  const double middle = lowest_mean_ < highest_mean_ ? lowest_mean_ / 2 + highest_mean_ / 2 : 0;
  return past.only_reward > middle ? PromptStatus::kAlwaysSolved : PromptStatus::kNeverSolved;
}

std::vector<PromptEstimate> Forecaster::Estimates(std::span<const Index> rows) const {
  constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
  std::vector<PromptEstimate> estimates(rows.size(), {0, kUnknown, kUnknown, {}});
  if (lowest_mean_ > highest_mean_) return estimates;
  const std::vector<Scores> predictions = Predict(rows);
  for (size_t i = 0; i < rows.size(); ++i) {
    const Past& past = pasts_[rows[i]];
    estimates[i] = {past.visits,
                    std::clamp(means_.ValueOf(predictions[i].mean), lowest_mean_, highest_mean_),
                    std::max(0.0, spreads_.ValueOf(predictions[i].spread)), StatusOf(past)};
  }
  return estimates;
}

}  // namespace varibatch
