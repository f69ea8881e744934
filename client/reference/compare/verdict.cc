#include "client/reference/compare/verdict.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace varibatch::compare {
namespace {

// A gain below this share of the baseline's result is not worth a change, however certain.
constexpr double kLeastGain = 0.001;

struct Spread {
  double mean = 0;
  double deviation = 0;
};

template <typename ValueOfRun>
Spread OverSeeds(const MethodResult& method, const ValueOfRun& value) {
  const auto count = static_cast<double>(method.runs.size());
  Spread spread;
  for (size_t i = 0; i < method.runs.size(); ++i) spread.mean += value(i) / count;
  double squares = 0;
  for (size_t i = 0; i < method.runs.size(); ++i) squares += std::pow(value(i) - spread.mean, 2);
  spread.deviation = std::sqrt(squares / (count - 1));
  return spread;
}

Spread Final(const MethodResult& method, const std::string& metric) {
  return OverSeeds(method, [&](size_t i) { return method.runs[i].Final(metric); });
}

double Seconds(const MethodResult& method) {
  return OverSeeds(method, [&](size_t i) { return method.runs[i].curve.back().seconds; }).mean;
}

// The 97.5% point of Student's t.
double CriticalValue(size_t degrees) {
  constexpr std::array kFirst = {12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26};
  return degrees <= kFirst.size() ? kFirst[degrees - 1] : 1.96 + 2.7 / static_cast<double>(degrees);
}

bool Beats(const MethodResult& method, const MethodResult& rival, const std::string& metric) {
  const Spread gain = OverSeeds(method, [&](size_t i) {
    return Direction(metric) * (method.runs[i].Final(metric) - rival.runs[i].Final(metric));
  });
  const size_t seeds = method.runs.size();
  return gain.mean > CriticalValue(seeds - 1) * gain.deviation / std::sqrt(seeds) &&
         gain.mean > kLeastGain * std::abs(Final(rival, metric).mean);
}

std::string Words(const std::string& metric) { return absl::StrReplaceAll(metric, {{"_", " "}}); }

std::string Figure(double value, const std::string& metric) {
  if (metric.ends_with("accuracy")) return absl::StrFormat("%.2f%%", 100 * value);
  return absl::StrFormat("%.*f", metric.ends_with("perplexity") ? 2 : 4, value);
}

std::vector<std::vector<std::string>> Table(const Comparison& comparison) {
  const std::string& metric = comparison.metric;
  std::vector<std::vector<std::string>> table = {
      {"method", Words(metric), "rate", "seconds", "as batch of"}};
  for (const MethodResult& method : comparison.methods) {
    const Spread result = Final(method, metric);
    table.push_back(
        {method.name, Figure(result.mean, metric) + " ± " + Figure(result.deviation, metric),
         absl::StrFormat("%.3g", method.learning_rate), absl::StrFormat("%.2f", Seconds(method)),
         absl::StrFormat("%.0f", method.gradient_errors.back().equivalent_batch_size)});
  }
  return table;
}

std::string Evidence(const MethodResult& method, const MethodResult& rival,
                     const Comparison& comparison) {
  const std::string& metric = comparison.metric;
  return absl::StrFormat("After %d steps its %s is %s, against %s for %s, in %.1f times the time.",
                         comparison.steps, Words(metric),
                         Figure(Final(method, metric).mean, metric),
                         Figure(Final(rival, metric).mean, metric),
                         &rival == comparison.methods.data() ? "a reshuffle" : "balanced sampling",
                         Seconds(method) / Seconds(rival));
}

// The best of the baselines, or of the other methods, that beats every one of `rivals`.
const MethodResult* BestThatBeats(const Comparison& comparison, bool baseline,
                                  const std::vector<const MethodResult*>& rivals) {
  const std::string& metric = comparison.metric;
  const auto merit = [&](const MethodResult& m) {
    return Direction(metric) * Final(m, metric).mean;
  };
  const MethodResult* best = nullptr;
  for (const MethodResult& method : comparison.methods) {
    if (method.baseline == baseline && method.batch_size == comparison.methods[0].batch_size &&
        std::ranges::all_of(rivals, [&](auto* rival) { return Beats(method, *rival, metric); }) &&
        (best == nullptr || merit(method) > merit(*best))) {
      best = &method;
    }
  }
  return best;
}

}  // namespace

Verdict Judge(const Comparison& comparison) {
  const MethodResult& reshuffle = comparison.methods[0];
  const MethodResult* best_baseline = BestThatBeats(comparison, true, {});
  if (const auto* winner = BestThatBeats(comparison, false, {&reshuffle, best_baseline})) {
    return {Table(comparison), winner->name,
            absl::StrCat("Use --method ", winner->name, ". ",
                         Evidence(*winner, *best_baseline, comparison))};
  }
  if (const auto* balanced = BestThatBeats(comparison, true, {&reshuffle})) {
    return {Table(comparison), balanced->name,
            absl::StrCat("Balancing the classes helps, and diversity adds no clear gain here. ",
                         "Use --method ", balanced->name, ". ",
                         Evidence(*balanced, reshuffle, comparison))};
  }
  return {Table(comparison), reshuffle.name,
          absl::StrCat("No gain here: no method's ", Words(comparison.metric),
                       " is clearly better than the baselines'. Keep a plain reshuffle.")};
}

}  // namespace varibatch::compare
