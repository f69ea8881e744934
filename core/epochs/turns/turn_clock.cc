#include "core/epochs/turns/turn_clock.h"

namespace varibatch {

TurnClock::TurnClock(const RowLayout& layout, const SamplerSetup& setup)
    : layout_(layout),
      schedule_(setup.schedule),
      line_(Random(setup.spec.seed).Fork(3).Below(kUnit),
            setup.spec.options.Get(kSingleSource) ? setup.spec.batch_size : 1),
      first_step_(setup.spec.past ? setup.spec.past->first_step : 0) {
  const std::vector<Index> starts = setup.target.scope().PhaseStarts();
  Index phase = std::ranges::upper_bound(starts, first_step_) - starts.begin() - 1;
  // The steps before the first are nobody's, but may share a pool with it.
  if (first_step_ > 0) stages_.push_back({0, phase});
  for (; phase < std::ssize(starts); ++phase) {
    stages_.push_back({std::max(first_step_, starts[phase]), phase});
  }
  const Index count = layout.subgroups.size();
  earlier_turns_ = Buffer<TurnOrder::Turn>(std::ssize(stages_), count);
  for (Index stage = StageOf(first_step_); stage + 1 < std::ssize(stages_); ++stage) {
    const StepRange steps{stages_[stage].first_step, stages_[stage + 1].first_step};
    for (Index i = 0; i < count; ++i) {
      earlier_turns_[(stage + 1) * count + i] =
          earlier_turns_[stage * count + i] + TurnsIn(stages_[stage].phase, steps, i);
    }
  }
}

Index TurnClock::StageOf(Index step) const {
  return std::ranges::upper_bound(stages_, step, {}, &Stage::first_step) - stages_.begin() - 1;
}

std::vector<Index> TurnClock::Phases() const {
  std::vector<Index> phases;
  for (const Stage& stage : std::span(stages_).subspan(StageOf(first_step_))) {
    phases.push_back(stage.phase);
  }
  return phases;
}

Piece TurnClock::PieceOf(Index step) const {
  const Index stage = StageOf(step);
  const Index epoch = schedule_.EpochOf(step);
  StepRange steps = schedule_.StepsOf(epoch);
  steps.first = std::max(steps.first, stages_[stage].first_step);
  if (stage + 1 < std::ssize(stages_))
    steps.last = std::min(steps.last, stages_[stage + 1].first_step);
  return {epoch + stage, stages_[stage].phase, epoch, steps};
}

Index TurnClock::SlotsUpTo(const Piece& piece, Index place) const {
  return line_.SlotsUpTo(place, piece.steps.size(), piece.epoch);
}

Index TurnClock::SlotsOf(const Piece& piece, Index subgroup) const {
  const auto [start, end] = layout_.ExtentIn(piece.phase, subgroup);
  return SlotsUpTo(piece, end) - SlotsUpTo(piece, start);
}

TurnOrder::Turn TurnClock::TurnsIn(Index phase, StepRange steps, Index subgroup) const {
  const Index length = schedule_.steps_per_epoch();
  const Index first_whole = std::min(RoundUp(steps.first, length), steps.last);
  const Index last_whole = std::max(first_whole, steps.last / length * length);
  const auto up_to = [&](Index place) {
    return line_.SlotsUpTo(place, first_whole - steps.first, steps.first / length) +
           line_.SlotsInEpochs(place, length, last_whole / length) -
           line_.SlotsInEpochs(place, length, first_whole / length) +
           line_.SlotsUpTo(place, steps.last - last_whole, last_whole / length);
  };
  const auto [start, end] = layout_.ExtentIn(phase, subgroup);
  return up_to(end) - up_to(start);
}

TurnOrder::Turn TurnClock::TurnsBefore(const Piece& piece, Index subgroup) const {
  const Index stage = StageOf(piece.steps.first);
  return earlier_turns_[stage * layout_.subgroups.size() + subgroup] +
         TurnsIn(piece.phase, {stages_[stage].first_step, piece.steps.first}, subgroup);
}

}  // namespace varibatch
