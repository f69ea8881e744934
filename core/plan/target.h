#pragma once

#include <memory>
#include <span>
#include <string>

#include "core/base/computation.h"
#include "core/data/dataset.h"
#include "core/plan/scope.h"
#include "core/plan/spec.h"

namespace varibatch {

// The distribution over rows that batches represent. It refers to the dataset. Cheap to copy, and
// thread-safe.
class Target {
 public:
  // Validates `spec`. Only rows that `scope` admits have a probability, and each source has its
  // share.
  Target(const std::shared_ptr<const Dataset>& dataset, const TargetSpec& spec,
         Computation& computation, Scope scope = {});

  // Keeps a weight for each row among the shared structures, and returns TargetSpec::weights_id.
  static std::string Hold(const Dataset& dataset, Buffer<double> weights, Computation& computation);

  // Another target in the same scope, in proportion to `weights`. They depend only on this one and
  // on `inputs`.
  Target Reweighed(const Inputs& inputs, const std::function<Buffer<double>()>& weights,
                   Computation& computation) const;

  // With its defaults, and without a weight for each row.
  const TargetSpec& spec() const { return spec_; }
  const Scope& scope() const { return scope_; }
  // Null without mix_by.
  const Attribute* sources() const { return scope_.sources; }

  // Whether all rows of the support are equally likely, however that was asked for.
  bool level() const { return masses_->level; }
  // The same, where the support is every row.
  bool even() const { return level() && masses_->support.empty(); }

  double Probability(Index row) const {
    if (!masses_->by_row.empty()) return masses_->by_row[row];
    if (scope_.subset && !scope_.subset->Has(row)) return 0;
    return masses_->by_source.empty() ? 1 / static_cast<double>(support_size())
                                      : masses_->by_source[sources()->codes[row]];
  }
  // By row; empty if even.
  Buffer<double> Probabilities() const;

  // The support is the rows with a positive probability, in order.
  Index support_size() const { return masses_->support.empty() ? rows_ : masses_->support.size(); }
  Index SupportRow(Index i) const { return masses_->support.empty() ? i : masses_->support[i]; }
  Buffer<Index> Support() const;

  Index rows() const { return rows_; }
  // In plan ids, so it never changes.
  const std::string& id() const { return id_; }

 private:
  struct Masses {
    auto Fields() { return std::tie(by_row, by_source, support, level); }

    // A row's probability is in one of these two, or neither if it is the same for all.
    Buffer<double> by_row{};
    Buffer<double> by_source{};
    // Empty if it is every row.
    Buffer<int32_t> support{};
    bool level = true;
  };
  static Masses Normalize(Buffer<double> weights);
  static Masses OfData(Index rows, const Scope& scope);
  void WeighAsGiven(const Dataset& dataset, const TargetSpec& spec, Computation& computation);
  void WeighWithinScope(std::string id, const std::function<Buffer<double>()>& weights,
                        Computation& computation);

  Index rows_;
  TargetSpec spec_;
  Scope scope_;
  std::string id_;
  std::shared_ptr<const Masses> masses_;
};

}  // namespace varibatch
