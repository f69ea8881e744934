#pragma once

#include <memory>
#include <string>

#include "core/data/dataset.h"
#include "core/plan/row_subset.h"
#include "core/plan/spec.h"

namespace varibatch {

// The rows that a target is confined to, and the share that it gives each source. It refers to the
// dataset. Cheap to copy.
struct Scope {
  // Looks up and validates `rows`, `mix_by` and `mix`.
  static Scope Of(const Dataset& dataset, const SamplerSpec& spec);

  bool Admits(Index row) const {
    return (!subset || subset->Has(row)) && (!shares || (*shares)[sources->codes[row]] > 0);
  }
  bool changes_target() const { return subset || shares; }
  // In plan ids, so it never changes. Empty unless it changes the target.
  std::string Id() const;

  // Null for all rows.
  std::shared_ptr<const RowSubset> subset;
  const Attribute* sources = nullptr;
  // By source, with a sum of 1. Null where the target decides them.
  std::shared_ptr<const Buffer<double>> shares;
};

}  // namespace varibatch
