#pragma once

#include <memory>
#include <span>

#include "core/methods/greedy/greedy_rule.h"
#include "core/plan/method.h"

namespace varibatch {

constexpr Option<Index> kGreedyPool{
    .name = "pool", .usual = 8, .lowest = 1, .highest = Index{1} << 32};

// A rule is made only once its work is known to be within the limits.
template <typename T>
using RuleFactory = std::function<std::shared_ptr<const GreedyRule<T>>()>;

// Each step has a fresh pool of candidates, drawn from the target. A pool that covers the target's
// support gives the textbook algorithm, with ties going to the lowest row.
template <typename T>
SamplerPointer MakeGreedySampler(const RuleFactory<T>& make_rule, const SamplerSetup& setup,
                                 Computation& computation);

// Completes `chosen` after its first `own`, and returns how many rows are not the method's.
Index CompleteSelection(const SamplerSetup& setup, std::span<const Index> given,
                        std::span<Index> chosen, Index own, Computation& computation);

// As Method::select.
template <typename T>
Selection SelectGreedily(const RuleFactory<T>& make_rule, const SamplerSetup& setup,
                         std::span<const Index> given, Computation& computation);

// `method`, with the pool, the sampler and the selection of a GreedyRule that is made from a setup.
template <typename Rule>
Method WithGreedyRule(Method method) {
  using Real = Rule::Real;
  method.options.emplace_back(kGreedyPool);
  method.make = [](const SamplerSetup& setup, Computation& computation) {
    return MakeGreedySampler<Real>([&] { return std::make_shared<Rule>(setup, computation); },
                                   setup, computation);
  };
  method.select = [](const SamplerSetup& setup, std::span<const Index> given,
                     Computation& computation) {
    return SelectGreedily<Real>([&] { return std::make_shared<Rule>(setup, computation); }, setup,
                                given, computation);
  };
  return method;
}

}  // namespace varibatch
