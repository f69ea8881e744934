#include "core/plan/marginals.h"

#include <atomic>
#include <cmath>

#include "core/base/error.h"

namespace varibatch {
namespace {

void Simulate(const Sampler& sampler, const std::string& sampler_key, Index rows, Index batch_size,
              Marginals& marginals, Job& job) {
  const Index draws = marginals.draws;
  job.RequireWork(sampler.work() * draws, "lower marginal_draws");
  // The same for every seed, so that all seeds share the estimate.
  const Random sequence = Random(0).Fork(~uint64_t{0});
  Rounds rounds(sampler_key + "/simulated");
  const CancellationCheck check = [&] { job.ThrowIfCancelled(); };
  const Index grain = std::clamp<Index>(static_cast<Index>(3e8 / sampler.work()), 1, 256);
  Buffer<int32_t> counts(rows);
  job.ParallelFor("estimating marginals", draws, grain, [&](Index first, Index last) {
    Batches batches({first, last}, batch_size);
    sampler.Draw({sequence, rounds, check}, batches);
    for (const Index row : batches.indices) {
      std::atomic_ref(counts[row]).fetch_add(1, std::memory_order_relaxed);
    }
  });
  marginals.by_row = Buffer<double>(rows);
  double total = 0;
  for (Index row = 0; row < rows; ++row) {
    marginals.by_row[row] = static_cast<double>(counts[row]) / draws;
    const double variance = (1 - marginals.by_row[row]) / std::max(counts[row], 1);
    total += variance;
    marginals.worst_error = std::max(marginals.worst_error, std::sqrt(variance));
  }
  marginals.error = std::sqrt(total / rows);
}

}  // namespace

Marginals Marginals::Of(const Sampler& sampler, const std::string& sampler_key,
                        const Target& target, Index batch_size, Index draws, Job& job) {
  // Relative to k / N. Less is the rounding error of a probability of 0.
  constexpr double kNegligible = 1e-12;
  Marginals marginals;
  marginals.even = static_cast<double>(batch_size) / target.rows();
  if (auto exact = sampler.ExactMarginals(job)) {
    marginals.by_row = std::move(*exact);
  } else {
    marginals.draws = draws;
    Simulate(sampler, sampler_key, target.rows(), batch_size, marginals, job);
  }
  for (Index row = marginals.by_row.size() - 1; row >= 0; --row) {
    if (marginals.by_row[row] > kNegligible * marginals.even) continue;
    if (sampler.reaches_support() && target.Probability(row) > 0) continue;
    ++marginals.unreached;
    marginals.first_unreached = row;
  }
  return marginals;
}

void Marginals::Report(Approximation& approximation) const {
  if (draws == 0) return;
  approximation.marginal_error = error;
  approximation.worst_marginal_error = worst_error;
}

void Marginals::RequireEveryRow() const {
  if (unreached == 0) return;
  Fail(Reason::kNoUnbiasedWeights, "no weights are unbiased, because ", unreached, " of the ",
       by_row.size(), " rows (the first is row ", first_unreached, ") ",
       draws == 0 ? "can never be drawn; "
                  : absl::StrCat("were never drawn in ", draws,
                                 " simulated batches; raise marginal_draws, or "),
       "use herded_epochs with a target that covers every row");
}

}  // namespace varibatch
