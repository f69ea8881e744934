#include "core/estimate/marginals.h"

#include <atomic>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/base/error.h"

namespace varibatch {
namespace {

void Simulate(const Sampler& sampler, const Target& target, Index batch_size, Marginals& marginals,
              Computation& computation) {
  const Index draws = marginals.draws;
  const Index rows = target.rows();
  computation.RequireWork(sampler.work() * draws, "lower marginal_draws");
  // The same for every seed, so that all seeds share the estimate.
  const Random sequence = Random(0).Fork(~uint64_t{0});
  EpochCache epochs(sampler.epoch_bytes());
  const CancellationCheck check = [&] { computation.ThrowIfCancelled(); };
  const Index grain = std::clamp<Index>(static_cast<Index>(3e8 / sampler.work()), 1, 256);
  Buffer<int32_t> counts(rows);
  computation.ParallelFor("estimating marginals", draws, grain, [&](Index first, Index last) {
    Batches batches({first, last}, batch_size);
    sampler.Draw({sequence, epochs, check}, batches);
    for (const Index row : batches.indices) {
      std::atomic_ref(counts[row]).fetch_add(1, std::memory_order_relaxed);
    }
  });
  marginals.by_row = Buffer<double>(rows);
  double total = 0;
  Index unseen = 0;
  for (Index i = 0; i < target.support_size(); ++i) {
    const Index row = target.SupportRow(i);
    marginals.by_row[row] = static_cast<double>(counts[row]) / draws;
    const double variance = (1 - marginals.by_row[row]) / std::max(counts[row], 1);
    total += variance;
    unseen += counts[row] == 0 ? 1 : 0;
    marginals.worst_error = std::max(marginals.worst_error, std::sqrt(variance));
  }
  marginals.error = std::sqrt(total / target.support_size());
  marginals.unseen_share = static_cast<double>(unseen) / target.support_size();
}

}  // namespace

Marginals Marginals::Of(const Sampler& sampler, const SamplerSetup& setup, Index draws,
                        Computation& computation) {
  // Relative to k / N. Less is the rounding error of a probability of 0.
  constexpr double kNegligible = 1e-12;
  const Target& target = setup.target;
  const Scope& scope = target.scope();
  const Index batch_size = setup.spec.batch_size;
  Marginals marginals;
  marginals.even =
      static_cast<double>(batch_size) / (scope.subset ? scope.subset->size() : target.rows());
  if (auto exact = sampler.ExactMarginals(computation)) {
    marginals.by_row = std::move(*exact);
    if (marginals.by_row.empty() && target.support_size() < target.rows()) {
      marginals.by_row = Buffer<double>(target.rows());
      for (Index i = 0; i < target.support_size(); ++i) {
        marginals.by_row[target.SupportRow(i)] =
            static_cast<double>(batch_size) / target.support_size();
      }
    }
  } else {
    marginals.draws = draws;
    Simulate(sampler, target, batch_size, marginals, computation);
  }
  for (Index row = marginals.by_row.size() - 1; row >= 0; --row) {
    if (marginals.by_row[row] > kNegligible * marginals.even) continue;
    if (scope.subset && !scope.subset->Has(row)) continue;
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

void Marginals::RequireLittleBias() const {
  if (!biased()) return;
  Fail(Reason::kNoUnbiasedWeights,
       absl::StrFormat("the weights are biased: they average about %.3f, not 1, because %.1f%% of "
                       "the rows were never drawn in %d simulated batches",
                       1 - unseen_share, 100 * unseen_share, draws),
       "; raise marginal_draws, or use herded_epochs, whose weights are exact");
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
