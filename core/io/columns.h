#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/io/table.h"

namespace varibatch::io {

enum class ColumnKind : uint8_t { kNumbers, kVectors, kText, kEmpty, kRowIndex, kOther };

struct Choice {
  std::vector<Index> features;
  std::optional<Index> label;
  // One for each of Table::attributes.
  std::vector<Index> attributes;
};

// Decides which columns are features, labels and attributes, and records that in `table`.
// Unless the options name them, the features are the one column of vectors if there is one, and
// otherwise every column of numbers. `kind_of` is called only where the answer matters.
Choice ChooseColumns(std::span<const std::string> names,
                     const std::function<ColumnKind(Index)>& kind_of, const Request& request,
                     Table& table);

// "0", "1", ...: the names of columns that have none.
std::vector<std::string> PositionsAsNames(Index count);

// The names that pandas gives to a row index, when it writes one and when it reads that back.
bool IsRowIndexName(std::string_view name);

}  // namespace varibatch::io
