#pragma once

#include <functional>
#include <memory>

#include "core/epochs/distinct/frequent_values.h"
#include "core/epochs/distinct/separate_values.h"

namespace varibatch {

struct CheckedValues {
  std::shared_ptr<const FrequentValues> frequent;
  // A batch of the table that was tried, if any, so that a plan that was accepted never fails.
  std::vector<uint32_t> spare{};
};

// Refuses distinct values that the layout's epochs cannot keep apart, and unbiased weights where
// rows may have to give way. Where success is not certain it tries a table, which takes `bytes` and
// depends only on `inputs` and the values.
CheckedValues CheckDistinct(
    const SamplerSetup& setup, const RowLayout& layout, Stratify stratify, const Inputs& inputs,
    Index bytes, Computation& computation,
    const std::function<EpochTable(const FrequentValues&, const DrawContext&)>& tabulate);

}  // namespace varibatch
