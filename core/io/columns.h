#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/io/table.h"

namespace varibatch::io {

enum class ColumnKind : uint8_t {
  kNumbers,
  kVectors,
  kTextVectors,
  // It could hold features, but not in a form that is known.
  kUnreadable,
  kText,
  kEmpty,
  kRowIndex,
  kOther,
};

struct Choice {
  std::vector<Index> features;
  // The columns of the labels and of the attributes, and where their values go.
  std::vector<std::pair<Index, ValueCollector*>> values;
};

// Decides which columns are features, labels and attributes, and records that in `table`.
// Unless the options name them, the features are the one column of vectors if there is one, and
// otherwise every column of numbers. `kind_of` is called only where the answer matters.
Choice ChooseColumns(std::span<const std::string> names,
                     absl::FunctionRef<ColumnKind(Index)> kind_of, Table& table);

// "0", "1", ...: the names of columns that have none.
std::vector<std::string> PositionsAsNames(Index count);

}  // namespace varibatch::io
