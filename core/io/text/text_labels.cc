#include <ranges>

#include "core/io/formats.h"
#include "core/io/non_features.h"
#include "core/io/text/cells.h"
#include "core/io/text/layout.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

// A header above too few labels would shift them all.
void RefuseIfOnlyFirstIsUnique(std::string_view first, const GrowingTexts& below) {
  constexpr Index kFewestRows = 10;
  absl::flat_hash_map<std::string_view, Index> sizes;
  for (const std::string_view label : below.values()) ++sizes[label];
  if (below.size() + 1 < kFewestRows || std::ranges::count(sizes | std::views::values, 1) > 0)
    return;
  Fail(Reason::kInvalidData, "begins with ", Quoted(first),
       ", the only label that never recurs. If it is a header, there are ", below.size(),
       " labels for ", below.size() + 1, " rows; if not, put the header 'label' above it");
}

}  // namespace

void ReadTextLabels(std::string_view text, Table& table) {
  // A label may hold a comma, as in "tench, Tinca tinca". A table has as many on every line.
  RecordReader reader({text}, EvenDelimiter({text}, "\t;,", /*of_all=*/true));
  const Record* first = reader.Next();
  if (first == nullptr) Fail(Reason::kInvalidData, "has no labels; give one for each row");
  const std::vector<std::string> names(first->cells.begin(), first->cells.end());
  const Index width = std::ssize(names);
  const bool has_index = width > 1 && (names[0].empty() || IsRowIndexName(names[0]));
  const auto kind_of = [&](Index i) {
    return i == 0 && has_index ? ColumnKind::kRowIndex : ColumnKind::kText;
  };
  const Index column = ChooseColumns(names, kind_of, table).values[0].first;
  const std::string name = std::exchange(table.label_name, "");

  GrowingTexts below;
  while (const Record* record = reader.Next()) {
    if (record->unclosed || !record->HasWidth(width)) {
      Fail(Reason::kInvalidData, "line ", record->source.line, " (", Quoted(record->source.text),
           ") has a stray quote or other cells than the first; mend it");
    }
    below.Add(record->cells[column]);
  }
  const bool word =
      !ParseNumber(name) && !IsMissing(name) && std::ranges::count(below.values(), name) == 0;
  const bool named = IsLabelName(name) || name == table.options.label_column;
  const bool surely_header =
      has_index ||
      (word && (named || std::all_of(below.values().begin(), below.values().end(), ParseNumber)));
  // pandas heads a series that has no name with "0".
  if (surely_header || (below.size() == table.labels_for && (word || name == "0"))) {
    table.left_out.push_back(absl::StrCat("the header ", Quoted(name)));
  } else {
    if (word && below.size() + 1 == table.labels_for) RefuseIfOnlyFirstIsUnique(name, below);
    table.labels.AddCell(name);
  }
  for (const std::string_view label : below.values()) table.labels.AddCell(label);
}

}  // namespace varibatch::io
