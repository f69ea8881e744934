#include "core/epochs/balance/halving.h"

#include <cmath>
#include <numeric>

#include "core/epochs/distinct/repeat_guard.h"

namespace varibatch {
namespace {

class Halver {
 public:
  Halver(const HalvingProblem& problem, const DrawContext& context, Batches& batches)
      : problem_(problem),
        context_(context),
        batches_(batches),
        guard_(problem.distinct, batches),
        imbalance_(problem.terms) {}

  // `order` is the batches of the steps from `first` on.
  void Run(std::span<Index> order, Index first, Random& random) {
    const Index count = std::ssize(order);
    if (!problem_.spans_pools({first, first + count})) return;
    const Index half = count / 2;
    if (problem_.keeps_order) {
      std::vector<Index> paired(order.begin(), order.end());
      random.Shuffle(std::span(paired).first(half));
      random.Shuffle(std::span(paired).last(half));
      Balance(std::span(paired).first(half), std::span(paired).last(half));
    } else {
      random.Shuffle(order);
      Balance(order.first(half), order.last(half));
    }
    Run(order.first(half), first, random);
    Run(order.last(half), first + count - half, random);
  }

 private:
  // Calls visit(our slot, their slot) for the rows at each place of two batches.
  template <typename Visit>
  void ForEachPair(Index ours, Index theirs, const Visit& visit) const {
    constexpr Index kAhead = 8;
    context_.ThrowIfCancelled();
    const Index size = batches_.batch_size;
    for (Index place = -kAhead; place < size; ++place) {
      if (place + kAhead < size) {
        imbalance_.Prefetch(batches_.indices[ours * size + place + kAhead]);
        imbalance_.Prefetch(batches_.indices[theirs * size + place + kAhead]);
      }
      if (place >= 0) visit(ours * size + place, theirs * size + place);
    }
  }

  void Balance(std::span<const Index> ours, std::span<const Index> theirs) {
    const std::span<const Index> rows = batches_.indices;
    const Index count = std::ssize(ours);
    imbalance_.Clear();
    for (Index i = 0; i < count; ++i) {
      ForEachPair(ours[i], theirs[i],
                  [&](Index a, Index b) { imbalance_.Add(rows[a], rows[b], 1); });
    }
    // A sum of n pairs in d dimensions is as short as it gets after some sqrt(n d) tries.
    const bool has_signals = problem_.terms.model.signals != nullptr;
    const double tries =
        (has_signals ? 16 : 2) * std::sqrt(1.0 * count * batches_.batch_size * imbalance_.size());
    const Index visits = std::min((has_signals ? 4 : 1) * count,
                                  static_cast<Index>(tries) / batches_.batch_size + 1);
    for (Index visit = 0; visit < visits; ++visit) {
      const Index i = visit % count;
      // Filled rows stay last in their batches, which shifts the others' places.
      if (batches_.filled[ours[i]] + batches_.filled[theirs[i]] > 0) continue;
      ForEachPair(ours[i], theirs[i], [&](Index a, Index b) {
        if (problem_.buckets[a] == problem_.buckets[b] &&
            imbalance_.ShrinksBySwapping(rows[a], rows[b]) && guard_.Swap({&a, 1}, {&b, 1})) {
          imbalance_.Add(rows[a], rows[b], 2);
        }
      });
    }
  }

  const HalvingProblem& problem_;
  const DrawContext& context_;
  Batches& batches_;
  RepeatGuard guard_;
  Imbalance imbalance_;
};

}  // namespace

std::vector<Index> Halve(const HalvingProblem& problem, Random random, const DrawContext& context,
                         Batches& batches) {
  std::vector<Index> order(batches.steps.size());
  std::iota(order.begin(), order.end(), 0);
  Halver(problem, context, batches).Run(order, batches.steps.first, random);
  return order;
}

}  // namespace varibatch
