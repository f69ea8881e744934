#include <re2/re2.h>

#include <cmath>

#include "absl/strings/str_split.h"
#include "core/io/text/cells.h"
#include "core/io/text/layout.h"
#include "core/io/text/vector_text.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

constexpr std::string_view kOrDrop = ", or leave the column out with --drop-columns";

template <typename... Parts>
[[noreturn]] void FailAtRow(Index row, Index line, const Parts&... problem) {
  Fail(Reason::kInvalidData, "row ", row, " (counting from 0; line ", line, ")", problem...);
}

// A token may be a space, or have some in it.
void JoinToken(Record& record, Index width) {
  std::vector<std::string_view>& cells = record.cells;
  const Index extra = std::ssize(cells) - width;
  if (extra == -1 && record.source.text.starts_with(' ')) cells.emplace(cells.begin(), " ");
  if (extra <= 0 || !ParseNumber(cells.back())) return;
  if (std::any_of(cells.begin() + 1, cells.begin() + 1 + extra, ParseNumber)) return;
  cells[extra] = {record.source.text.begin(), cells[extra].end()};
  cells.erase(cells.begin(), cells.begin() + extra);
}

class TextTableReader {
 public:
  TextTableReader(const Layout& layout, Table& table) : layout_(layout), table_(table) {
    const std::string& decimal = table.options.decimal;
    if (!decimal.empty() && decimal != "." && decimal != ",") {
      Fail(Reason::kInvalidRequest, "--decimal is ", Quoted(decimal), "; give '.' or ','");
    }
    mark_ = sure_mark_ = decimal[0];
    for (const std::string& part : layout.left_out) table.left_out.push_back(part);
    const auto kind_of = [&](Index column) {
      if (layout.kinds[column] == ColumnKind::kEmpty) thought_empty_.push_back(column);
      return layout.kinds[column];
    };
    choice_ = ChooseColumns(layout.names, kind_of, table);
    table.numbers_unasked &= !layout.has_tokens;
    widths_.resize(width());
    number_columns_ = choice_.features;
    for (Index column = 0; table.options.no_features && column < width(); ++column) {
      if (layout.kinds[column] == ColumnKind::kNumbers) number_columns_.push_back(column);
    }
  }

  void Read() {
    RecordReader reader(layout_.body, layout_.delimiter);
    Index comments = 0;
    Index empty_records = 0;
    Index first_empty_line = 0;
    while (Record* record = reader.Next()) {
      if (layout_.has_tokens) JoinToken(*record, width());
      // In a column of text, "# " may as well begin a row.
      if (record->is_comment() &&
          (layout_.kinds[0] == ColumnKind::kNumbers || !record->HasWidth(width()))) {
        ++comments;
      } else if (record->HasWidth(0)) {
        if (empty_records++ == 0) first_empty_line = record->source.line;
      } else if (empty_records > 0) {
        // Most programs count it as a row, so passing over it would shift the rows below.
        FailAtRow(row_, first_empty_line, ", column ",
                  Quoted(layout_.names[choice_.features.empty() ? 0 : choice_.features[0]]),
                  " is empty, like the whole row; fill it in or delete it");
      } else {
        CheckCells(*record);
        AddRow(*record);
      }
    }
    if (layout_.stated_rows.value_or(row_) != row_) {
      Fail(Reason::kInvalidData, "has ", Counted(row_, "row"), " where its first line says ",
           *layout_.stated_rows,
           "; copy it again, or if it was cut on purpose give --skip-lines 1");
    }
    if (const std::string mark(1, mark_); mark_ != sure_mark_) {
      Fail(Reason::kInvalidData, "in ", first_marked_, " the '", mark,
           "' could mark decimals or thousands; give --decimal '", mark,
           "' for decimals, or save the numbers with no separator of thousands");
    }
    for (const auto& [count, what] : {std::pair(reader.blank_lines(), "blank line"),
                                      {comments, "comment line"},
                                      {empty_records, "empty last row"}}) {
      if (count > 0) table_.left_out.push_back(Counted(count, what));
    }
  }

 private:
  Index width() const { return std::ssize(layout_.names); }

  void AddRow(const Record& record) {
    values_.clear();
    for (const Index column : choice_.features) {
      if (float value = 0; sure_mark_ == '.' && layout_.kinds[column] == ColumnKind::kNumbers &&
                           ParsePlainFloat(record.cells[column], value)) {
        values_.push_back(value);
        continue;
      }
      try {
        AddFeature(column, record.cells[column], record.source.line);
      } catch (const Error& error) {
        FailAtRow(row_, record.source.line, ", column ", Quoted(layout_.names[column]), " ",
                  error.what());
      }
    }
    if (!values_.empty()) std::ranges::copy(values_, table_.dense.Append(1, std::ssize(values_)));
    for (const auto& [column, values] : choice_.values) {
      const std::string_view cell = record.cells[column];
      const bool numbers =
          layout_.kinds[column] == ColumnKind::kNumbers && values != &table_.labels;
      if (const auto number = numbers ? ParseNumber(cell) : std::nullopt;
          number && !AdmitMark(number->mark, cell, record.source.line)) {
        FailAtRow(row_, record.source.line, ", column ", Quoted(layout_.names[column]), " ",
                  Problem(cell));
      }
      values->AddCell(cell);
    }
    ++row_;
  }

  void AddFeature(Index column, std::string_view cell, Index line) {
    if (layout_.kinds[column] == ColumnKind::kTextVectors) {
      const size_t before = values_.size();
      AppendVectorText(cell, values_);
      return CheckVector(std::span(values_).subspan(before), widths_[column]);
    }
    const std::optional<Number> number = ParseNumber(cell);
    if (!number || !std::isfinite(static_cast<float>(number->value)) ||
        !AdmitMark(number->mark, cell, line)) {
      Fail(Reason::kInvalidData, Problem(cell));
    }
    values_.push_back(static_cast<float>(number->value));
  }

  // Cells are parsed with either decimal mark. The file must keep to one, and show somewhere that
  // it does not separate thousands.
  bool AdmitMark(char mark, std::string_view cell, Index line) {
    if (mark == '\0' || mark == sure_mark_) return true;
    if (mark_ == '\0') {
      mark_ = mark;
      first_marked_ = absl::StrCat(Quoted(cell), " on line ", line);
    }
    static const RE2 thousands(R"([-+]?[1-9]\d{0,2}[.,]\d{3})");
    // Those who write points between thousands write semicolons between cells.
    if (!RE2::FullMatch(cell, thousands) || (mark == '.' && layout_.delimiter != ';'))
      sure_mark_ = mark_;
    return mark == mark_;
  }

  void CheckCells(const Record& record) const {
    if (record.unclosed || SwallowsRows(record.source.text)) {
      FailAtRow(row_, record.source.line, " opens a quote that it does not close; remove it, or ",
                "write it as two inside a quoted cell");
    }
    if (!record.HasWidth(width())) {
      FailAtRow(row_, record.source.line, " has ", Counted(std::ssize(record.cells), "cell"),
                " where the table has ", width(), ": ", Quoted(record.source.text),
                "; mend the line",
                row_ == 0 ? ", or pass over it with --skip-lines" : " or delete it");
    }
    for (const Index column : thought_empty_) {
      const bool vectors = layout_.kinds[choice_.features[0]] == ColumnKind::kTextVectors;
      if (!(vectors ? IsVectorText : ResemblesNumber)(record.cells[column])) continue;
      FailAtRow(row_, record.source.line, " has a number in column ", Quoted(layout_.names[column]),
                ", which is missing from row 0 on; fill it in", kOrDrop);
    }
  }

  // Two stray quotes make one cell of all that lies between them, whole rows included.
  bool SwallowsRows(std::string_view text) const {
    const std::string_view first = TakeLine(text);
    if (text.empty() || number_columns_.empty() || !IsRowByItself(first)) return false;
    while (!text.empty()) {
      if (IsRowByItself(TakeLine(text))) return true;
    }
    return false;
  }

  bool IsRowByItself(std::string_view line) const {
    const Record record{{line}, absl::StrSplit(line, layout_.delimiter)};
    return record.HasWidth(width()) && std::ranges::all_of(number_columns_, [&](Index column) {
             const std::string_view cell = Trimmed(record.cells[column]);
             return ParseNumber(cell) || IsVectorText(cell);
           });
  }

  std::string Problem(std::string_view cell) const {
    if (IsMissing(cell)) {
      return absl::StrCat("is missing", cell.empty() ? "" : " (" + Quoted(cell) + ")",
                          "; fill it in", kOrDrop);
    }
    const std::string is = "is " + Quoted(cell);
    const std::optional<Number> number = ParseNumber(cell);
    if (!number) {
      return absl::StrCat(
          is, ", not a number; ",
          ResemblesNumber(cell) ? "write one plain number, with no unit or separator of thousands"
                                : "correct it",
          ", or name other --columns",
          row_ == 0 ? ". If the line is no row, give --header yes or --skip-lines" : "");
    }
    if (!std::isfinite(static_cast<float>(number->value))) {
      return absl::StrCat(is, ", infinite or too large for float32; rescale it", kOrDrop);
    }
    return absl::StrCat(is, ", which has another decimal mark than ", first_marked_,
                        "; write every number with one mark and no separator of thousands");
  }

  const Layout& layout_;
  Table& table_;
  Choice choice_;
  // Those by which a line is told to be a row.
  std::vector<Index> number_columns_;
  // Left out for having no values in the first rows.
  std::vector<Index> thought_empty_;
  // By column: the length of its vectors.
  std::vector<Index> widths_;
  Index row_ = 0;
  std::vector<float> values_;
  char mark_ = '\0';
  // The same, once it is known not to separate thousands.
  char sure_mark_ = '\0';
  std::string first_marked_ = "--decimal";
};

}  // namespace

void ReadTextTable(const Layout& layout, Table& table) { TextTableReader(layout, table).Read(); }

}  // namespace varibatch::io
