#include <algorithm>
#include <vector>

#include "core/methods/fill/distinct_rows.h"
#include "core/methods/fill/filler.h"
#include "core/methods/greedy/greedy.h"

namespace varibatch {
namespace {

// The target's support and the given rows, in order.
Buffer<Index> CandidateRows(const Target& target, std::span<const Index> given) {
  const auto outside = [&](Index row) { return target.Probability(row) == 0; };
  Buffer<Index> rows(target.support_size() + std::ranges::count_if(given, outside));
  std::ranges::copy_if(given, std::ranges::copy(target.Support(), rows.data()).out, outside);
  std::ranges::sort(rows);
  return rows;
}

}  // namespace

Index CompleteSelection(const SamplerSetup& setup, std::span<const Index> given,
                        std::span<Index> chosen, Index own, Computation& computation) {
  if (own == std::ssize(chosen)) return 0;
  Random random(setup.spec.seed);
  std::vector<Index> all(given.begin(), given.end());
  all.insert(all.end(), chosen.begin(), chosen.end());
  Filler(setup.kernel(), setup, computation).Fill(random, all, std::ssize(given) + own);
  std::ranges::copy(std::span(all).last(chosen.size()), chosen.begin());
  return std::ssize(chosen) -
         KeepDistinct(setup.distinct, setup.target, given, random, chosen, own);
}

template <typename T>
Selection SelectGreedily(const RuleFactory<T>& make_rule, const SamplerSetup& setup,
                         std::span<const Index> given, Computation& computation) {
  Selection selection{std::vector<Index>(setup.spec.batch_size), 0, {}};
  const std::span<Index> chosen = selection.rows;
  const Buffer<Index> rows = CandidateRows(setup.target, given);
  computation.RequireWork(
      GreedyWork<T>(setup.kernel(), std::ssize(given) + std::ssize(chosen), rows.size()),
      "select fewer rows, give fewer, or narrow rows");
  const auto rule = make_rule();
  const Points<T> points(rule->kernel().embedding(), rows);
  std::vector<Index> given_places(given.size());
  std::ranges::transform(given, given_places.begin(), [&](Index row) {
    return std::ranges::lower_bound(rows, row) - rows.begin();
  });
  const auto after_pick = [&](Index picked, const GreedyRun<T>::Exclude& exclude) {
    computation.ThrowIfCancelled();
    for (const Attribute* attribute : setup.distinct) {
      const int32_t code = attribute->codes[rows[picked]];
      for (Index place = 0; place < rows.size(); ++place) {
        if (HoldsValue(setup.distinct, rows[place], *attribute, code)) exclude(place);
      }
    }
  };
  const Index own = rule->Choose({rows, points, chosen, given_places, after_pick});
  for (Index& place : chosen.first(own)) place = rows[place];
  selection.filled = CompleteSelection(setup, given, chosen, own, computation);
  rule->Report(selection.approximation);
  return selection;
}

template Selection SelectGreedily(const RuleFactory<float>&, const SamplerSetup&,
                                  std::span<const Index>, Computation&);
template Selection SelectGreedily(const RuleFactory<double>&, const SamplerSetup&,
                                  std::span<const Index>, Computation&);

}  // namespace varibatch
