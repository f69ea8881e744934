#pragma once

#include <functional>
#include <span>

#include "core/kernel/points.h"
#include "core/plan/sampler.h"

namespace varibatch {

// One greedy choice among some candidates. T is the precision of the kernel values.
template <typename T>
struct GreedyRun {
  using Exclude = std::function<void(Index place)>;

  Index picks() const { return std::ssize(given) + std::ssize(chosen); }
  void AfterPick(Index place, const Exclude& exclude) const {
    exclude(place);
    if (after_pick) after_pick(place, exclude);
  }

  std::span<const Index> rows;
  const Points<T>& candidates;
  // Set to places among the candidates, best first.
  std::span<Index> chosen;
  // Places that count as picked before those.
  std::span<const Index> given{};
  // Told of each pick. It may rule out further candidates, or throw.
  std::function<void(Index place, const Exclude& exclude)> after_pick{};
};

// What a greedy method picks next. Ties go to the first candidate. Immutable and thread-safe.
template <typename T>
class GreedyRule {
 public:
  using Real = T;

  virtual ~GreedyRule() = default;

  // Returns how many of `chosen` it has set.
  virtual Index Choose(const GreedyRun<T>& run) const = 0;
  // The most values of type T that Choose keeps for each candidate. Here, a Cholesky factor's row.
  virtual Index ValuesForCandidate(Index picks) const { return picks + 8; }
  // As Sampler::Report.
  virtual void Report(Approximation& /*approximation*/) const {}

  const Kernel& kernel() const { return kernel_; }

 protected:
  explicit GreedyRule(Kernel kernel) : kernel_(std::move(kernel)) {}

 private:
  Kernel kernel_;
};

// The multiply-adds of so many picks among so many candidates.
template <typename T>
double GreedyWork(const Kernel& kernel, Index picks, Index candidates) {
  return (kernel.work() + picks / 2.0) * picks * candidates * sizeof(T) / 2;
}

}  // namespace varibatch
