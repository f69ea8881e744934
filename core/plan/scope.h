#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/data/dataset.h"
#include "core/plan/row_subset.h"
#include "core/plan/spec.h"

namespace varibatch {

// The rows that a target is confined to, and the share that it gives each source. It refers to the
// dataset. Cheap to copy.
struct Scope {
  // Looks up and validates `rows` and the mixture.
  static Scope Of(const Dataset& dataset, const SamplerSpec& spec);

  bool Admits(Index row) const {
    return (!subset || subset->Has(row)) && (!shares || (*shares)[sources->codes[row]] > 0);
  }
  bool changes_target() const { return subset || shares; }
  // The first step of each phase, in which the shares stay the same.
  std::vector<Index> PhaseStarts() const;
  // Needs shares.
  std::span<const double> SharesIn(Index phase) const;
  // The same shares of rows, where they were of a unit of which a source's rows have `means`.
  Scope InRows(std::span<const double> means) const;
  // In plan ids, so it never changes. Empty unless it changes the target.
  std::string Id() const;

  // Null for all rows.
  std::shared_ptr<const RowSubset> subset;
  const Attribute* sources = nullptr;
  // What shares were asked for in. Null for rows.
  const Attribute* unit = nullptr;
  // By source, with a sum of 1. Null where the target decides them. If they change, their mean.
  std::shared_ptr<const Buffer<double>> shares;
  // If they change: the steps at which they do, and the shares of each phase in turn.
  std::vector<Index> changes;
  std::shared_ptr<const Buffer<double>> phases;
};

}  // namespace varibatch
