#include "core/io/text/text_labels.h"

#include <array>

#include "absl/strings/match.h"
#include "core/io/columns.h"
#include "core/io/label_collector.h"
#include "core/io/text/cells.h"
#include "core/io/text/layout.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

// A label may hold a comma, as in "tench, Tinca tinca". A table has as many on every line.
char TableDelimiter(std::string_view text) {
  for (const char delimiter : {'\t', ';', ','}) {
    const std::vector<SampleRecord> sample = Sample({text}, delimiter);
    const auto is_like_first = [&](const SampleRecord& record) {
      return record.cells.size() == sample[0].cells.size();
    };
    if (sample.size() > 1 && sample[0].cells.size() > 1 &&
        std::ranges::all_of(sample, is_like_first)) {
      return delimiter;
    }
  }
  return kNoDelimiter;
}

// Calls visit(label) for each record after the first.
template <typename Visit>
void ForEachBelowFirst(std::string_view text, char delimiter, Index width, Index column,
                       const Visit& visit) {
  RecordReader reader({text}, delimiter);
  reader.Next();
  while (const Record* record = reader.Next()) {
    if (record->unclosed || !HasWidth(record->cells, width)) {
      Fail(Reason::kInvalidData, "line ", record->source.line, " (", Quoted(record->source.text),
           ") has a stray quote or other cells than the first; mend it");
    }
    visit(record->cells[column]);
  }
}

bool IsUsualName(std::string_view name) {
  constexpr std::array kNames = {"label", "labels", "class", "target", "category"};
  return std::ranges::any_of(
      kNames, [&](const char* usual) { return absl::EqualsIgnoreCase(name, usual); });
}

// A header above too few labels would shift them all.
void RefuseIfOnlyFirstIsUnique(const Labels& labels) {
  constexpr Index kFewestRows = 10;
  if (labels.classes.size() < kFewestRows || std::ranges::count(labels.sizes, 1) > 1) return;
  Fail(Reason::kInvalidData, "begins with ", Quoted(labels.names[labels.classes[0]]),
       ", the only label that never recurs. If it is a header, there are ",
       labels.classes.size() - 1, " labels for ", labels.classes.size(),
       " rows; if not, put the header 'label' above it");
}

}  // namespace

Table ReadTextLabels(std::string_view text, const Request& request) {
  const char delimiter = TableDelimiter(text);
  RecordReader reader({text}, delimiter);
  const Record* first = reader.Next();
  if (first == nullptr) Fail(Reason::kInvalidData, "has no labels; give one for each row");
  const std::vector<std::string> names(first->cells.begin(), first->cells.end());
  const Index width = std::ssize(names);
  const bool has_index = width > 1 && (names[0].empty() || IsRowIndexName(names[0]));
  const auto kind_of = [&](Index i) {
    return i == 0 && has_index ? ColumnKind::kRowIndex : ColumnKind::kText;
  };
  Table table;
  const Index column = *ChooseColumns(names, kind_of, request, table).label;
  const std::string& name = names[column];

  Index below = 0;
  bool recurs = false;
  bool numbers_below = true;
  ForEachBelowFirst(text, delimiter, width, column, [&](std::string_view label) {
    ++below;
    recurs |= label == name;
    numbers_below = numbers_below && ParseNumber(label);
  });
  const bool word = !ParseNumber(name) && !IsMissing(name) && !recurs;
  const bool surely_header =
      has_index ||
      (word && (numbers_below || IsUsualName(name) || name == request.options.label_column));
  // pandas heads a series that has no name with "0".
  const bool header = surely_header || (below == request.labels_for && (word || name == "0"));

  LabelCollector labels;
  if (header) {
    table.left_out.push_back(absl::StrCat("the header ", Quoted(name)));
  } else {
    labels.Add(name);
  }
  ForEachBelowFirst(text, delimiter, width, column,
                    [&](std::string_view label) { labels.Add(label); });
  table.label_name.clear();
  table.labels = labels.FinishAsNumbersIfAllAre();
  if (!header && word && below + 1 == request.labels_for) RefuseIfOnlyFirstIsUnique(table.labels);
  return table;
}

}  // namespace varibatch::io
