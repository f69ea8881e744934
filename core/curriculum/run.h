#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/curriculum/chooser.h"

namespace varibatch {

// One run of a curriculum: the steps that it has drawn, and the rewards that they have had. Step t
// depends on the plan and on the rewards of the steps before t - lag, whenever and in whatever
// order those came. It keeps only the latest steps. Not thread-safe.
class CurriculumRun {
 public:
  // Reserves all the memory that it will take.
  explicit CurriculumRun(CurriculumPlan plan);

  const CurriculumPlan& plan() const { return plan_; }
  bool CanDraw(Index step) const { return step <= first_unreported_ + plan_.lag; }

  // These three refuse a step that cannot be drawn yet, or that is long past. A refusal changes
  // nothing.
  std::vector<Index> Draw(Index step);
  // Of any of the step's prompts. It refuses other rewards for a prompt that has had some.
  void Report(Index step, std::span<const RewardGroup> groups);
  // In the order drawn. Those that have not been reported have no rollouts and none left out.
  std::span<const RewardGroup> Groups(Index step);

  // Takes a whole step from a checkpoint, without drawing it. They come in order.
  void Restore(Index step, std::span<const RewardGroup> groups);

  // Calls `visit` with consecutive rows of the dataset. They follow every step that is reported.
  void Estimate(const std::function<void(std::span<const PromptEstimate>)>& visit);

  static bool IsReported(const RewardGroup& group) {
    return group.rollouts > 0 || group.left_out > 0;
  }

 private:
  using Step = std::vector<RewardGroup>;

  Index drawn() const { return first_kept_ + std::ssize(steps_); }
  Step& StepAt(Index step);
  void Append(Step step);
  void ObserveUpTo(Index end);
  void PassReportedSteps();

  CurriculumPlan plan_;
  std::shared_ptr<void> reservation_;
  Forecaster forecaster_;
  PromptChooser chooser_;
  std::deque<Step> steps_;
  Index first_kept_ = 0;
  Index first_unobserved_ = 0;
  Index first_unreported_ = 0;
};

}  // namespace varibatch
