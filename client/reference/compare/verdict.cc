#include "client/reference/compare/verdict.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "client/reference/compare/statistics.h"
#include "client/reference/compare/wording.h"

namespace varibatch::compare {
namespace {

constexpr double kChanceOfFalseGain = 0.05;
// A gain below this share of the baseline's result is not worth a change, however certain.
constexpr double kLeastGain = 0.001;
// Nor is one below this share of all tokens.
constexpr double kLeastPaddingSaved = 0.01;

class Jury {
 public:
  explicit Jury(const Comparison& comparison)
      : comparison_(comparison), metric_(comparison.metric), reshuffle_(comparison.methods[0]) {}

  bool Judges(const MethodResult& method) const {
    return !method.plan_id.empty() && method.spec.batch_size() == reshuffle_.spec.batch_size() &&
           method.parts == reshuffle_.parts;
  }

  // How many methods are set against the reshuffle.
  Index Tried() const {
    return std::ranges::count_if(comparison_.methods, [&](auto& m) { return Judges(m); }) - 1;
  }

  std::vector<double> Gains(const MethodResult& method, const MethodResult& rival) const {
    std::vector<double> gains = Finals(method, metric_);
    for (size_t i = 0; i < gains.size(); ++i) {
      gains[i] = Direction(metric_) * (gains[i] - rival.runs[i].Final(metric_));
    }
    return gains;
  }

  bool Beats(const MethodResult& method, const MethodResult& rival, double level) const {
    const std::vector<double> gains = Gains(method, rival);
    const double least = comparison_.model == kLengths
                             ? kLeastPaddingSaved
                             : kLeastGain * std::abs(Mean(rival, metric_));
    return SpreadOf(gains).mean > least && PValue(gains) < level;
  }

  // The best of the baselines, or of the other methods, that beats every one of `rivals`.
  const MethodResult* Best(bool baseline, const std::vector<const MethodResult*>& rivals,
                           double level) const {
    const auto merit = [&](const MethodResult& m) { return Direction(metric_) * Mean(m, metric_); };
    const MethodResult* best = nullptr;
    for (const MethodResult& method : comparison_.methods) {
      if (method.baseline == baseline && Judges(method) &&
          std::ranges::all_of(rivals, [&](auto* rival) { return Beats(method, *rival, level); }) &&
          (best == nullptr || merit(method) > merit(*best))) {
        best = &method;
      }
    }
    return best;
  }

 private:
  const Comparison& comparison_;
  const std::string& metric_;
  const MethodResult& reshuffle_;
};

}  // namespace

Verdict Judge(const Comparison& comparison) {
  const Jury jury(comparison);
  const MethodResult& reshuffle = comparison.methods[0];
  const double level = kChanceOfFalseGain / static_cast<double>(std::max<Index>(1, jury.Tried()));
  Verdict verdict{Table(comparison), {}, level, &reshuffle, NoGain(comparison)};
  for (const MethodResult& method : comparison.methods) {
    verdict.p_values.push_back(PValue(jury.Gains(method, reshuffle)));
  }
  const MethodResult* best_baseline = jury.Best(true, {}, level);
  if (const auto* winner = jury.Best(false, {&reshuffle, best_baseline}, level)) {
    verdict.choice = winner;
    verdict.recommendation = Advice(comparison, *winner, *best_baseline);
    return verdict;
  }
  if (const auto* balanced = jury.Best(true, {&reshuffle}, level)) {
    verdict.choice = balanced;
    verdict.recommendation =
        "Balancing the classes helps, and diversity adds no clear gain here. " +
        Advice(comparison, *balanced, reshuffle);
  }
  const MethodResult* near_miss = jury.Best(false, {&reshuffle, best_baseline}, kChanceOfFalseGain);
  if (near_miss == nullptr) near_miss = jury.Best(true, {verdict.choice}, kChanceOfFalseGain);
  if (near_miss != nullptr) {
    absl::StrAppend(&verdict.recommendation, " The lead of ", near_miss->name,
                    " may be chance, with ", jury.Tried(),
                    " methods tried; raise --seeds to find out.");
  }
  return verdict;
}

}  // namespace varibatch::compare
