#include "core/plan/target.h"

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/kernel/density.h"
#include "core/plan/target_weights.h"

namespace varibatch {
namespace {

std::string TargetKey(const Dataset& dataset, std::string_view name) {
  return absl::StrCat(dataset.labelled_id, "/target:", name);
}

std::string CustomName(const Dataset& dataset, const TargetSpec& spec) {
  const int ways = static_cast<int>(!spec.row_weights.empty()) +
                   static_cast<int>(!spec.weights_id.empty()) +
                   static_cast<int>(!spec.attribute.empty());
  if (ways > 1) {
    Fail(Reason::kInvalidRequest,
         "the target has more than one of row_weights, an id and an attribute; give one");
  }
  if (!spec.attribute.empty()) {
    return "attribute:" + dataset.FindAttribute("the target", spec.attribute).id;
  }
  if (spec.weights_id.empty()) return "custom:" + HashValues<double>(spec.row_weights);
  // Other text could name another structure.
  if (spec.weights_id.find_first_not_of("0123456789abcdef") != std::string::npos) {
    Fail(Reason::kInvalidRequest, "the target's id is not one that UploadTarget gives");
  }
  return "custom:" + spec.weights_id;
}

}  // namespace

Target::Target(const std::shared_ptr<const Dataset>& dataset, TargetSpec& spec, Job& job,
               const Scope& scope)
    : rows_(dataset->rows()), subset_(scope.subset), sources_(scope.sources) {
  const auto share = [&](std::string_view name, const std::function<Buffer<double>()>& weights) {
    key_ = TargetKey(*dataset, name) + scope.target_key;
    masses_ = job.Share(key_, [&] { return Normalize(WithinScope(weights(), scope)); });
  };
  switch (spec.kind) {
    case TargetKind::kData:
      key_ = TargetKey(*dataset, "data") + scope.target_key;
      masses_ = job.Share(key_, [&] { return OfData(rows_, scope); });
      break;
    case TargetKind::kBalanced:
      share("balanced", [&] { return BalancedWeights(*dataset, scope); });
      break;
    case TargetKind::kFlat: {
      const Kernel kernel = DensityKernel(dataset, spec.flat_bandwidth, job);
      spec.flat_bandwidth = kernel.spec().bandwidth;
      share("flat:" + kernel.key(), [&] { return FlatWeights(kernel, scope, job); });
      break;
    }
    case TargetKind::kCustom: {
      const std::string name = CustomName(*dataset, spec);
      key_ = TargetKey(*dataset, name);
      masses_ = ShareCustom(*dataset, key_, spec, job);
      spec.row_weights = std::vector<double>();
      if (scope.target_key.empty()) break;
      share(name, [this, whole = masses_] {
        Buffer<double> weights(rows_);
        for (Index row = 0; row < rows_; ++row) {
          weights[row] = whole->by_row.empty() ? 1 : whole->by_row[row];
        }
        return weights;
      });
    }
  }
  if (even()) key_ = TargetKey(*dataset, "data");
}

std::shared_ptr<const Target::Masses> Target::ShareCustom(const Dataset& dataset,
                                                          const std::string& key,
                                                          const TargetSpec& spec, Job& job) {
  return job.Share(key, [&] {
    if (!spec.weights_id.empty()) {
      Fail(Reason::kTargetNotFound,
           "this server does not hold the target's weights for this "
           "dataset, or no longer; upload them again");
    }
    Buffer<double> weights =
        spec.attribute.empty()
            ? Buffer<double>::CopyOf(spec.row_weights)
            : AttributeWeights(dataset.FindAttribute("the target", spec.attribute));
    CheckWeights(weights, dataset.rows());
    return Normalize(std::move(weights));
  });
}

std::string Target::Hold(const Dataset& dataset, Buffer<double> weights, Job& job) {
  CheckWeights(weights, dataset.rows());
  std::string id = HashValues<double>(weights);
  job.Share(TargetKey(dataset, "custom:" + id), [&] { return Normalize(std::move(weights)); });
  return id;
}

Target Target::Reweighed(std::string_view name, const std::function<Buffer<double>()>& weights,
                         Job& job) const {
  Target target = *this;
  target.key_ += name;
  target.masses_ = job.Share(target.key_, [&] { return Normalize(weights()); });
  return target;
}

Target::Masses Target::OfData(Index rows, const Scope& scope) {
  Masses masses;
  if (scope.target_key.empty()) return masses;
  masses.support = AdmittedRows(rows, scope);
  if (!scope.shares) return masses;
  masses.level = false;
  masses.by_source = Buffer<double>(scope.shares->size());
  for (Index row = 0; row < rows; ++row) {
    if (scope.Admits(row)) ++masses.by_source[scope.sources->codes[row]];
  }
  RequireEverySource(masses.by_source, scope);
  for (Index source = 0; source < scope.shares->size(); ++source) {
    double& mass = masses.by_source[source];
    if (mass > 0) mass = (*scope.shares)[source] / mass;
  }
  return masses;
}

Target::Masses Target::Normalize(Buffer<double> weights) {
  if (std::ranges::adjacent_find(weights, std::not_equal_to()) == weights.end()) return {};
  // Dividing by the largest first keeps the sum finite.
  const double largest = std::ranges::max(weights);
  Masses masses;
  masses.level = std::ranges::all_of(weights, [&](double x) { return x == 0 || x == largest; });
  double total = 0;
  for (double& weight : weights) total += weight /= largest;
  for (double& weight : weights) weight /= total;
  if (const Index zeros = std::ranges::count(weights, 0.0); zeros > 0) {
    masses.support = Buffer<int32_t>(weights.size() - zeros);
    int32_t* next = masses.support.data();
    for (Index row = 0; row < weights.size(); ++row) {
      if (weights[row] > 0) *next++ = static_cast<int32_t>(row);
    }
  }
  masses.by_row = std::move(weights);
  return masses;
}

Buffer<double> Target::Probabilities() const {
  Buffer<double> probabilities(even() ? 0 : rows_);
  for (Index row = 0; row < probabilities.size(); ++row) probabilities[row] = Probability(row);
  return probabilities;
}

Buffer<Index> Target::Support() const {
  Buffer<Index> support(support_size());
  for (Index i = 0; i < support.size(); ++i) support[i] = SupportRow(i);
  return support;
}

}  // namespace varibatch
