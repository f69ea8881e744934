#pragma once

#include "core/plan/sampler.h"

namespace varibatch {

// Each row's probability of being in a batch: exact where the method has a closed form, and
// otherwise its frequency in simulated batches.
struct Marginals {
  static Marginals Of(const Sampler& sampler, const SamplerSetup& setup, Index draws,
                      Computation& computation);

  double Probability(Index row) const { return by_row.empty() ? even : by_row[row]; }
  // k / (N * probability). One over a frequency is biased upward, so a row counts once more.
  float UnbiasedWeight(Index row) const {
    const double probability = Probability(row);
    return static_cast<float>(draws == 0 ? even / probability
                                         : even * (draws + 1) / (probability * draws + 1));
  }
  void Report(Approximation& approximation) const;
  // Refuses if some of the scope's rows can never be drawn, so that no weights are unbiased.
  void RequireEveryRow() const;

  // A row's expected weight falls short by the probability that the simulation never draws it. So
  // the share of such rows is the share of the risk that the weights leave out.
  bool biased() const { return unseen_share > 0.002; }
  void RequireLittleBias() const;

  auto Fields() {
    return std::tie(even, by_row, draws, error, worst_error, unseen_share, unreached,
                    first_unreached);
  }

  // k / N, where N counts the scope's rows. Every row has that probability if `by_row` is empty.
  double even = 0;
  Buffer<double> by_row;
  // 0 if exact.
  Index draws = 0;
  // The root mean square and the largest of the relative standard errors.
  double error = 0;
  double worst_error = 0;
  double unseen_share = 0;
  Index unreached = 0;
  Index first_unreached = 0;
};

}  // namespace varibatch
