#pragma once

#include <memory>
#include <span>
#include <string>

#include "core/base/job.h"
#include "core/data/dataset.h"
#include "core/plan/spec.h"

namespace varibatch {

// The distribution over rows that batches represent. Cheap to copy, and thread-safe.
class Target {
 public:
  // Validates `spec` and fills in its defaults.
  Target(const std::shared_ptr<const Dataset>& dataset, TargetSpec& spec, Job& job);

  // Whether all rows are equally likely, however that was asked for.
  bool even() const { return masses_->by_row.empty(); }
  // By row; empty if even.
  std::span<const double> probabilities() const { return masses_->by_row; }
  double Probability(Index row) const {
    return even() ? 1 / static_cast<double>(rows_) : masses_->by_row[row];
  }

  // The support is the rows with a positive probability, in order.
  Index support_size() const { return masses_->support.empty() ? rows_ : masses_->support.size(); }
  Index SupportRow(Index i) const { return masses_->support.empty() ? i : masses_->support[i]; }
  Buffer<Index> Support() const;

  Index rows() const { return rows_; }
  // In plan ids, so it never changes.
  const std::string& key() const { return key_; }

 private:
  struct Masses {
    auto Fields() { return std::tie(by_row, support); }

    Buffer<double> by_row;
    // Empty if it is every row.
    Buffer<Index> support;
  };
  static Masses Normalize(Buffer<double> weights);

  Index rows_;
  std::string key_;
  std::shared_ptr<const Masses> masses_;
};

}  // namespace varibatch
