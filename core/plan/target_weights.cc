#include "core/plan/target_weights.h"

#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "core/base/error.h"
#include "core/kernel/density.h"

namespace varibatch {
namespace {

[[noreturn]] void RefuseEmptyScope() {
  Fail(Reason::kInvalidRequest,
       "rows, mix and the target together leave no row to draw; give some rows a positive weight");
}

}  // namespace

Buffer<int32_t> AdmittedRows(Index rows, const Scope& scope) {
  Index count = 0;
  for (Index row = 0; row < rows; ++row) count += scope.Admits(row) ? 1 : 0;
  if (count == 0) RefuseEmptyScope();
  if (count == rows) return {};
  Buffer<int32_t> admitted(count);
  int32_t* next = admitted.data();
  for (Index row = 0; row < rows; ++row) {
    if (scope.Admits(row)) *next++ = static_cast<int32_t>(row);
  }
  return admitted;
}

Buffer<double> BalancedWeights(const Dataset& dataset, const Scope& scope) {
  if (dataset.labels.empty()) {
    Fail(Reason::kLabelsRequired,
         "target balanced needs labels; load the dataset with labels or use target flat");
  }
  const auto group_of = [&](Index row) {
    return std::pair(scope.shares ? scope.sources->codes[row] : 0, dataset.ClassOf(row));
  };
  absl::flat_hash_map<std::pair<int32_t, int32_t>, double> sizes;
  for (Index row = 0; row < dataset.rows(); ++row) {
    if (scope.Admits(row)) ++sizes[group_of(row)];
  }
  Buffer<double> weights(dataset.rows());
  for (Index row = 0; row < dataset.rows(); ++row) {
    if (scope.Admits(row)) weights[row] = 1 / sizes[group_of(row)];
  }
  return weights;
}

Buffer<double> FlatWeights(const Kernel& kernel, const Scope& scope, Computation& computation) {
  const Buffer<int32_t> admitted = AdmittedRows(kernel.dataset().rows(), scope);
  Buffer<double> weights = Density(kernel, admitted, computation);
  double total = 0;
  for (Index row = 0; row < weights.size(); ++row) total += scope.Admits(row) ? weights[row] : 0;
  // Without a floor, a few outliers would take all the probability.
  const double floor = std::max(0.01 * total, 1.0) /
                       static_cast<double>(admitted.empty() ? weights.size() : admitted.size());
  for (double& weight : weights) weight = 1 / (weight + floor);
  return weights;
}

Buffer<double> AttributeWeights(const Attribute& attribute) {
  if (attribute.type == AttributeType::kText) {
    Fail(Reason::kInvalidRequest, "the target's weights are to come from '", attribute.name,
         "', which holds text; name an attribute of numbers");
  }
  if (attribute.Number(0) < 0) {
    Fail(Reason::kInvalidRequest, "the target's weights are to come from '", attribute.name,
         "', which has the value ", attribute.Spell(0), "; weights must not be negative");
  }
  Buffer<double> weights(attribute.rows());
  std::ranges::transform(attribute.codes, weights.data(),
                         [&](int32_t code) { return attribute.Number(code); });
  return weights;
}

void CheckWeights(std::span<const double> weights, Index rows) {
  if (std::ssize(weights) != rows) {
    Fail(Reason::kInvalidRequest, "the target has ", weights.size(), " weights for ", rows,
         " rows; give one for each row");
  }
  for (Index row = 0; row < rows; ++row) {
    if (std::isfinite(weights[row]) && weights[row] >= 0) continue;
    Fail(Reason::kInvalidRequest, "the target's weight for row ", row, " is ", weights[row],
         "; weights must be finite and not negative");
  }
  if (std::ranges::max(weights) == 0) {
    Fail(Reason::kInvalidRequest, "the target's weights are all 0; make some positive");
  }
}

Buffer<double> WithinScope(Buffer<double> weights, const Scope& scope) {
  if (!scope.changes_target()) return weights;
  for (Index row = 0; row < weights.size(); ++row) {
    if (!scope.Admits(row)) weights[row] = 0;
  }
  if (std::ranges::max(weights) == 0) RefuseEmptyScope();
  if (!scope.shares) return weights;
  const Buffer<int32_t>& source_of = scope.sources->codes;
  Buffer<double> totals(scope.shares->size());
  for (Index row = 0; row < weights.size(); ++row) totals[source_of[row]] += weights[row];
  RequireEverySource(totals, scope);
  for (Index row = 0; row < weights.size(); ++row) {
    const int32_t source = source_of[row];
    if (weights[row] > 0) weights[row] = weights[row] / totals[source] * (*scope.shares)[source];
  }
  return weights;
}

void RequireEverySource(std::span<const double> by_source, const Scope& scope) {
  for (int32_t source = 0; source < std::ssize(by_source); ++source) {
    if (by_source[source] > 0 || (*scope.shares)[source] == 0) continue;
    Fail(Reason::kInvalidRequest, "mix gives a share to ", DescribeValue(*scope.sources, source),
         ", but rows or the target leave none of its rows; give that source the share 0");
  }
}

}  // namespace varibatch
