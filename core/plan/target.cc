#include "core/plan/target.h"

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/kernel/density.h"
#include "core/plan/target_weights.h"

namespace varibatch {
namespace {

std::string TargetId(const Dataset& dataset, std::string_view name) {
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
  // Other text could name another target.
  if (spec.weights_id.find_first_not_of("0123456789abcdef") != std::string::npos) {
    Fail(Reason::kInvalidRequest, "the target's id is not one that UploadTarget gives");
  }
  return "custom:" + spec.weights_id;
}

}  // namespace

Target::Target(const std::shared_ptr<const Dataset>& dataset, const TargetSpec& spec,
               Computation& computation, Scope scope)
    : rows_(dataset->rows()),
      spec_{spec.kind, spec.flat_bandwidth, {}, spec.weights_id, spec.attribute},
      scope_(std::move(scope)) {
  switch (spec.kind) {
    case TargetKind::kData:
      id_ = TargetId(*dataset, "data") + scope_.Id();
      masses_ = computation.Share({id_}, [&] { return OfData(rows_, scope_); });
      break;
    case TargetKind::kBalanced:
      WeighWithinScope(
          TargetId(*dataset, "balanced"), [&] { return BalancedWeights(*dataset, scope_); },
          computation);
      break;
    case TargetKind::kFlat: {
      const Kernel kernel = DensityKernel(dataset, spec.flat_bandwidth, computation);
      spec_.flat_bandwidth = kernel.spec().bandwidth;
      WeighWithinScope(
          TargetId(*dataset, "flat:" + kernel.id()),
          [&] { return FlatWeights(kernel, scope_, computation); }, computation);
      break;
    }
    case TargetKind::kCustom:
      WeighAsGiven(*dataset, spec, computation);
  }
  if (even()) id_ = TargetId(*dataset, "data");
}

void Target::WeighWithinScope(std::string id, const std::function<Buffer<double>()>& weights,
                              Computation& computation) {
  id_ = std::move(id) + scope_.Id();
  masses_ = computation.Share({id_}, [&] { return Normalize(WithinScope(weights(), scope_)); });
}

void Target::WeighAsGiven(const Dataset& dataset, const TargetSpec& spec,
                          Computation& computation) {
  id_ = TargetId(dataset, CustomName(dataset, spec));
  masses_ = computation.Share({id_}, [&] {
    if (!spec.weights_id.empty()) {
      Fail(Reason::kTargetNotFound,
           "this server does not hold the target's weights for this dataset, or no longer; upload "
           "them again");
    }
    Buffer<double> weights =
        spec.attribute.empty()
            ? Buffer<double>::CopyOf(spec.row_weights)
            : AttributeWeights(dataset.FindAttribute("the target", spec.attribute));
    CheckWeights(weights, dataset.rows());
    return Normalize(std::move(weights));
  });
  if (!scope_.changes_target()) return;
  const auto given = [this, whole = masses_] {
    Buffer<double> weights(rows_);
    for (Index row = 0; row < rows_; ++row) {
      weights[row] = whole->by_row.empty() ? 1 : whole->by_row[row];
    }
    return weights;
  };
  WeighWithinScope(id_, given, computation);
}

std::string Target::Hold(const Dataset& dataset, Buffer<double> weights, Computation& computation) {
  CheckWeights(weights, dataset.rows());
  std::string id = HashValues<double>(weights);
  computation.Share({TargetId(dataset, "custom:" + id)},
                    [&] { return Normalize(std::move(weights)); });
  return id;
}

Target Target::Reweighed(const Inputs& inputs, const std::function<Buffer<double>()>& weights,
                         Computation& computation) const {
  Target target = *this;
  target.id_ = Inputs(id_, inputs).id();
  target.masses_ = computation.Share({target.id_}, [&] { return Normalize(weights()); });
  return target;
}

Target::Masses Target::OfData(Index rows, const Scope& scope) {
  Masses masses;
  if (!scope.changes_target()) return masses;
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
