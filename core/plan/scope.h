#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/data/dataset.h"
#include "core/plan/row_subset.h"
#include "core/plan/spec.h"

namespace varibatch {

// Plan ids hold the content of the attributes that these name, and not their names.
inline const Option<std::string> kMixBy{.name = "mix_by", .in_plan_id = false};
inline const Option<Shares> kMix{.name = "mix", .in_plan_id = false};
inline const Option<Names> kDistinct{.name = "distinct", .in_plan_id = false};
inline const Option<std::string> kLength{.name = "length", .in_plan_id = false};

// What a job asks of any method: its rows, its mixture, and the attributes that shape a batch. It
// refers to the dataset. Cheap to copy.
struct Scope {
  // Looks up and validates what `spec` names, and takes the rows out of it.
  static Scope Of(const Dataset& dataset, SamplerSpec& spec);

  bool Admits(Index row) const {
    return (!subset || subset->Has(row)) && (!shares || (*shares)[sources->codes[row]] > 0);
  }

  // Null for all rows.
  std::shared_ptr<const RowSubset> subset;
  const Attribute* sources = nullptr;
  // By source, with a sum of 1. Null where the target decides them.
  std::shared_ptr<const Buffer<double>> shares;
  std::vector<const Attribute*> distinct;
  const Attribute* length = nullptr;

  // These are in plan ids, and empty if nothing is asked. The first names the subset and the
  // shares, which change the target, and the second names the attributes in use.
  std::string target_key;
  std::string attributes_key;
};

// For a message: the value 'Why?' of 'question'.
std::string DescribeValue(const Attribute& attribute, int32_t code);

}  // namespace varibatch
