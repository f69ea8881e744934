#include "core/plan/target.h"

#include <cmath>
#include <numeric>

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/kernel/density.h"

namespace varibatch {
namespace {

Buffer<double> BalancedWeights(const Dataset& dataset) {
  if (dataset.labels.empty()) {
    Fail(Reason::kLabelsRequired,
         "target balanced needs labels; load the dataset with labels or use target flat");
  }
  Buffer<double> weights(dataset.rows());
  for (Index row = 0; row < dataset.rows(); ++row) {
    weights[row] = 1 / static_cast<double>(dataset.labels.sizes[dataset.ClassOf(row)]);
  }
  return weights;
}

Buffer<double> FlatWeights(const Kernel& kernel, Job& job) {
  Buffer<double> weights = Density(kernel, job);
  const auto rows = static_cast<double>(weights.size());
  // Without a floor, a few outliers would take all the probability.
  const double floor =
      std::max(0.01 * std::accumulate(weights.begin(), weights.end(), 0.0), 1.0) / rows;
  for (double& weight : weights) weight = 1 / (weight + floor);
  return weights;
}

Buffer<double> CustomWeights(std::span<const double> weights, Index rows) {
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
  return Buffer<double>::CopyOf(weights);
}

}  // namespace

Target::Target(const std::shared_ptr<const Dataset>& dataset, TargetSpec& spec, Job& job)
    : rows_(dataset->rows()) {
  const auto share = [&](std::string_view name, const std::function<Buffer<double>()>& weights) {
    key_ = absl::StrCat(dataset->labelled_id, "/target:", name);
    masses_ = job.Share(key_, [&] { return Normalize(weights()); });
  };
  switch (spec.kind) {
    case TargetKind::kData:
      share("data", [] { return Buffer<double>(); });
      break;
    case TargetKind::kBalanced:
      share("balanced", [&] { return BalancedWeights(*dataset); });
      break;
    case TargetKind::kFlat: {
      const Kernel kernel = DensityKernel(dataset, spec.flat_bandwidth, job);
      spec.flat_bandwidth = kernel.spec().bandwidth;
      share("flat:" + kernel.key(), [&] { return FlatWeights(kernel, job); });
      break;
    }
    case TargetKind::kCustom:
      share("custom:" + HashValues<double>(spec.row_weights),
            [&] { return CustomWeights(spec.row_weights, rows_); });
      spec.row_weights = std::vector<double>();
      break;
  }
  if (even()) key_ = dataset->labelled_id + "/target:data";
}

Target::Masses Target::Normalize(Buffer<double> weights) {
  if (std::ranges::adjacent_find(weights, std::not_equal_to()) == weights.end()) return {};
  // Dividing by the largest first keeps the sum finite.
  const double largest = std::ranges::max(weights);
  double total = 0;
  for (double& weight : weights) total += weight /= largest;
  for (double& weight : weights) weight /= total;
  Masses masses;
  if (const Index zeros = std::ranges::count(weights, 0.0); zeros > 0) {
    masses.support = Buffer<Index>(weights.size() - zeros);
    Index* next = masses.support.data();
    for (Index row = 0; row < weights.size(); ++row) {
      if (weights[row] > 0) *next++ = row;
    }
  }
  masses.by_row = std::move(weights);
  return masses;
}

Buffer<Index> Target::Support() const {
  return masses_->support.empty() ? Iota(rows_) : Buffer<Index>::CopyOf(masses_->support);
}

}  // namespace varibatch
