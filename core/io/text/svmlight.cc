#include "core/io/text/svmlight.h"

#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/io/text/cells.h"
#include "core/io/text/records.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

constexpr std::string_view kInLabels = "0123456789+-.,eE";

struct Line {
  // Empty where a row of a multi-label file has none.
  std::string_view label;
  std::string_view entries;
};

// Nothing for a blank line or a comment.
std::optional<Line> SplitLine(std::string_view line) {
  line = line.substr(0, line.find('#'));
  std::string_view rest = line;
  const std::string_view first = TakeWord(rest);
  if (first.empty()) return std::nullopt;
  return first.find(':') == std::string_view::npos ? Line{first, rest} : Line{"", line};
}

bool ParseEntry(std::string_view word, Index& column, float& value) {
  const size_t colon = word.find(':');
  if (colon == std::string_view::npos || !absl::SimpleAtoi(word.substr(0, colon), &column))
    return false;
  const std::optional<Number> number = ParseNumber(word.substr(colon + 1));
  if (!number || number->mark == ',') return false;
  value = static_cast<float>(number->value);
  return column >= 0 && std::isfinite(value);
}

bool IsClass(std::string_view label) {
  const std::optional<Number> number = ParseNumber(label);
  return number && number->mark != ',' && number->value == std::floor(number->value);
}

// Whether the labels are wanted: they are the one thing that the column options can name.
bool WantsLabels(ReadOptions options) {
  const bool dropped = std::erase(options.drop_columns, "label") > 0;
  if (options.label_column == "label") options.label_column.clear();
  if (!options.chooses_columns()) return !dropped;
  Fail(Reason::kInvalidData, "is an svmlight file, which has only features and labels, and whose ",
       "columns cannot be chosen; leave out --attributes, --no-features and the column options, ",
       "or give --drop-columns label to ignore its labels");
}

// scikit-learn writes it with any comment of the user's.
void NoteFirstColumn(std::string_view comment, std::optional<Index>& first) {
  if (!absl::ConsumePrefix(&comment, "# Column indices are ")) return;
  const Index stated = comment.starts_with("one-based") ? 1 : 0;
  if ((stated == 1 || comment.starts_with("zero-based")) &&
      std::exchange(first, stated).value_or(stated) != stated) {
    Fail(Reason::kInvalidData, "counts its columns from ", stated,
         ", unlike the rows before; save every shard alike");
  }
}

}  // namespace

bool IsSvmlight(std::string_view text) {
  // The first rows may have no entries.
  for (int tries = 0; tries < 1000 && !text.empty(); ++tries) {
    std::optional<Line> line = SplitLine(TakeLine(text));
    if (!line) continue;
    if (line->label.find_first_not_of(kInLabels) != std::string_view::npos) return false;
    const std::string_view word = TakeWord(line->entries);
    if (word.empty()) continue;
    Index column = 0;
    float value = 0;
    return word.starts_with("qid:") ||
           (!line->label.ends_with(',') && ParseEntry(word, column, value));
  }
  return false;
}

void ReadSvmlight(std::string_view text, Table& table) {
  const bool wants_labels = WantsLabels(table.options);
  if (!table.svmlight) table.svmlight = {.first_column = {}, .has_classes = true};
  bool& classes = table.svmlight->has_classes;
  SparseStore& matrix = table.sparse;
  bool queries = false;
  for (Index number = 1, row = 0; !text.empty(); ++number) {
    const std::string_view whole_line = TakeLine(text);
    NoteFirstColumn(whole_line, table.svmlight->first_column);
    std::optional<Line> line = SplitLine(whole_line);
    if (!line) continue;
    const auto fail = [&](std::string_view word, std::string_view rule) {
      Fail(Reason::kInvalidData, "row ", row, " (counting from 0; line ", number, ") has ",
           Quoted(word), "; ", rule);
    };
    if (line->label.find_first_not_of(kInLabels) != std::string_view::npos) {
      fail(line->label, "begin each line with a number, its label");
    }
    classes = classes && IsClass(line->label);
    if (classes && wants_labels) table.labels.AddCell(line->label);
    for (auto word = TakeWord(line->entries); !word.empty(); word = TakeWord(line->entries)) {
      if (word.starts_with("qid:")) {
        queries = true;
        continue;
      }
      Index column = 0;
      float value = 0;
      if (!ParseEntry(word, column, value))
        fail(word, "write each entry as COLUMN:VALUE, with a finite value");
      if (column >= SparseMatrix::kMostColumns)
        SparseMatrix::CheckShape(1, std::min(column, INT64_MAX - 1) + 1, 0);
      matrix.columns = std::max(matrix.columns, column + 1);
      matrix.Add(matrix.rows, column, value);
    }
    ++matrix.rows;
    ++row;
  }
  if (!classes) table.labels = {};
  if (!classes || !wants_labels) {
    table.left_out.emplace_back(classes ? "the labels (dropped)"
                                        : "the labels (not one class for each row)");
  }
  if (queries) table.left_out.emplace_back("the query ids");
}

Index SettleSvmlightColumns(Table& table, const ReadReport* training) {
  const auto entries = table.sparse.entries.values();
  const bool has_zero = std::ranges::count(entries, 0, &SparseStore::Entry::column) > 0;
  if (has_zero && table.svmlight->first_column == 1) {
    Fail(Reason::kInvalidData,
         "has a column 0, and a comment that says they count from 1; correct the comment");
  }
  const Index first =
      table.svmlight->first_column.value_or(training != nullptr ? training->first_svmlight_column
                                            : has_zero          ? 0
                                                                : 1);
  table.sparse.columns = training != nullptr ? training->columns : table.sparse.columns - first;
  const Index outside = std::ranges::count_if(entries, [&](const SparseStore::Entry& entry) {
    return entry.column < first || entry.column >= first + table.sparse.columns;
  });
  if (outside > 0)
    table.left_out.push_back(Counted(outside, "value") + " outside the training columns");
  return first;
}

}  // namespace varibatch::io
