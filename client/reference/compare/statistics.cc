#include "client/reference/compare/statistics.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace varibatch::compare {

Spread SpreadOf(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  Spread spread;
  for (const double value : values) spread.mean += value / count;
  double squares = 0;
  for (const double value : values) squares += std::pow(value - spread.mean, 2);
  spread.deviation = std::sqrt(squares / (count - 1));
  return spread;
}

std::vector<double> Finals(const MethodResult& method, const std::string& metric) {
  std::vector<double> values(method.runs.size());
  std::ranges::transform(method.runs, values.begin(),
                         [&](const Run& run) { return run.Final(metric); });
  return values;
}

double Mean(const MethodResult& method, const std::string& metric) {
  return SpreadOf(Finals(method, metric)).mean;
}

// For whole degrees of freedom, the distribution function is a finite sum of powers of a cosine.
double PValue(std::span<const double> differences) {
  const auto [mean, deviation] = SpreadOf(differences);
  if (mean == 0 || !std::isfinite(mean)) return 1;
  const auto degrees = static_cast<int>(differences.size()) - 1;
  const bool odd = degrees % 2 == 1;
  const double angle =
      std::atan2(std::abs(mean) * std::sqrt(degrees + 1), deviation * std::sqrt(degrees));
  double sum = 0;
  double term = odd ? std::cos(angle) : 1;
  for (int power = degrees % 2; power <= degrees - 2; power += 2) {
    sum += term;
    term *= std::pow(std::cos(angle), 2) * (power + 1) / (power + 2);
  }
  const double within = std::sin(angle) * sum;
  return std::max(0.0, 1 - (odd ? 2 / std::numbers::pi * (angle + within) : within));
}

}  // namespace varibatch::compare
