#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "core/base/computation.h"
#include "core/data/dataset.h"
#include "core/plan/option.h"

namespace varibatch {

// The attributes of which no two rows of a batch share a value: those of `distinct` in order of id,
// and then those of `distinct_across`.
using DistinctAttributes = std::vector<const Attribute*>;
// Attributes that are rivals of each other.
using ValueSpace = std::span<const Attribute* const>;

// The attributes of `distinct_across`, with codes that compare across them. A row's codes all
// differ, even where its values do not.
struct SharedValues {
  std::vector<Attribute> attributes;
};

// The result refers to the dataset, and to what it leaves in `shared`.
DistinctAttributes FindDistinct(const Dataset& dataset, const OptionValues& options,
                                Computation& computation,
                                std::shared_ptr<const SharedValues>& shared);

std::vector<ValueSpace> SpacesOf(std::span<const Attribute* const> distinct);

// Equal just where two rows' values clash.
inline Index ValueKey(std::span<const Attribute* const> distinct, Index attribute, Index row) {
  const Index space = distinct[attribute]->shares_values ? std::ssize(distinct) - 1 : attribute;
  return distinct[attribute]->codes[row] * std::ssize(distinct) + space;
}

// Whether `row` has the value that `code` stands for in `attribute`.
inline bool HoldsValue(std::span<const Attribute* const> distinct, Index row,
                       const Attribute& attribute, int32_t code) {
  return std::ranges::any_of(distinct, [&](const Attribute* each) {
    return AreRivals(*each, attribute) && each->codes[row] == code;
  });
}

}  // namespace varibatch
