#include "core/io/text/text_table.h"

#include <cmath>
#include <set>

#include "absl/strings/str_split.h"
#include "core/io/label_collector.h"
#include "core/io/text/cells.h"
#include "core/io/text/decimal_marks.h"
#include "core/io/text/layout.h"
#include "core/io/text/lines.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

class TextTableReader {
 public:
  TextTableReader(std::string_view text, const ReadOptions& options)
      : layout_(FindLayout(text, options)), marks_(options.decimal, layout_.delimiter) {
    table_.left_out = layout_.left_out;
    const auto kind_of = [&](Index column) {
      if (layout_.kinds[column] == ColumnKind::kEmpty) thought_empty_.insert(column);
      return layout_.kinds[column];
    };
    choice_ = ChooseColumns(layout_.names, kind_of, {options}, table_);
    number_columns_ = choice_.features;
    for (Index column = 0; options.no_features && column < width(); ++column) {
      if (layout_.kinds[column] == ColumnKind::kNumbers) number_columns_.push_back(column);
    }
  }

  Table Read() && {
    RecordReader reader(layout_.body, layout_.delimiter);
    Index comments = 0;
    Index empty_records = 0;
    Index first_empty_line = 0;
    while (const Record* record = reader.Next()) {
      // In a column of text, "# " may as well begin a row.
      if (record->is_comment() &&
          (layout_.kinds[0] == ColumnKind::kNumbers || !HasWidth(record->cells, width()))) {
        ++comments;
      } else if (HasWidth(record->cells, 0)) {
        if (empty_records++ == 0) first_empty_line = record->source.line;
      } else if (empty_records > 0) {
        // Most programs count it as a row, so passing over it would shift the rows below.
        Fail(Reason::kInvalidData, Place(rows_, first_empty_line), ", column ",
             Quoted(layout_.names[choice_.features.empty() ? 0 : choice_.features[0]]),
             " is empty, like the whole row; fill it in or delete it");
      } else {
        AddRow(*record);
      }
    }
    marks_.Finish();
    NoteLeftOut(reader.blank_lines(), "blank line");
    NoteLeftOut(comments, "comment line");
    NoteLeftOut(empty_records, "empty last row");
    if (choice_.label)
      table_.labels = BlamingLabels([&] { return labels_.FinishAsNumbersIfAllAre(); });
    return std::move(table_);
  }

 private:
  Index width() const { return std::ssize(layout_.names); }

  static std::string Place(Index row, Index line) {
    return absl::StrCat("row ", row, " (counting from 0; line ", line, ")");
  }

  void NoteLeftOut(Index count, std::string_view what) {
    if (count > 0) table_.left_out.push_back(Counted(count, what));
  }

  template <typename Read>
  std::invoke_result_t<Read> BlamingLabels(const Read& read) const try {
    return read();
  } catch (const Error& error) {
    Fail(error.reason(), "column ", Quoted(table_.label_name), ": ", error.what());
  }

  void AddRow(const Record& record) {
    const Index row = rows_++;
    CheckCells(record, row);
    float* out =
        choice_.features.empty() ? nullptr : table_.dense.Append(1, std::ssize(choice_.features));
    for (const Index column : choice_.features) {
      const std::string_view cell = record.cells[column];
      const std::optional<Number> number = ParseNumber(cell);
      if (!number || !std::isfinite(static_cast<float>(number->value)) ||
          !marks_.Admit(number->mark, cell, record.source.line)) {
        FailAtCell(record, row, column);
      }
      *out++ = static_cast<float>(number->value);
    }
    if (choice_.label) BlamingLabels([&] { labels_.Add(record.cells[*choice_.label]); });
    for (size_t i = 0; i < choice_.attributes.size(); ++i) {
      const Index column = choice_.attributes[i];
      const std::string_view cell = record.cells[column];
      const std::optional<Number> number =
          layout_.kinds[column] == ColumnKind::kNumbers ? ParseNumber(cell) : std::nullopt;
      if (number && !marks_.Admit(number->mark, cell, record.source.line)) {
        FailAtCell(record, row, column);
      }
      table_.attributes[i].AddCell(cell);
    }
  }

  void CheckCells(const Record& record, Index row) const {
    const auto fail = [&](const auto&... problem) {
      Fail(Reason::kInvalidData, Place(row, record.source.line), " ", problem...);
    };
    if (record.unclosed || SwallowsRows(record)) {
      fail(
          "opens a quote that it does not close; remove it, or write it as two inside a quoted "
          "cell");
    }
    if (!HasWidth(record.cells, width())) {
      fail("has ", Counted(std::ssize(record.cells), "cell"), " where the table has ", width(),
           ": ", Quoted(record.source.text), "; mend the line",
           row == 0 ? ", or pass over it with --skip-lines" : " or delete it");
    }
    for (const Index column : thought_empty_) {
      if (!ResemblesNumber(record.cells[column])) continue;
      fail("has a number in column ", Quoted(layout_.names[column]),
           ", which is missing from row 0 on; ",
           "fill it in, or leave the column out with --drop-columns");
    }
  }

  // Two stray quotes make one cell of all that lies between them, whole rows included.
  bool SwallowsRows(const Record& record) const {
    std::string_view text = record.source.text;
    if (text.find('\n') == std::string_view::npos && text.find('\r') == std::string_view::npos) {
      return false;
    }
    if (number_columns_.empty() || !IsRowByItself(TakeLine(text))) return false;
    while (!text.empty()) {
      if (IsRowByItself(TakeLine(text))) return true;
    }
    return false;
  }

  bool IsRowByItself(std::string_view line) const {
    const std::vector<std::string_view> cells = absl::StrSplit(line, layout_.delimiter);
    return HasWidth(cells, width()) && std::ranges::all_of(number_columns_, [&](Index column) {
             return ParseNumber(Trimmed(cells[column])).has_value();
           });
  }

  [[noreturn]] void FailAtCell(const Record& record, Index row, Index column) const {
    const std::string_view cell = record.cells[column];
    const std::optional<Number> number = ParseNumber(cell);
    constexpr std::string_view kOrDrop = ", or leave the column out with --drop-columns";
    std::string problem;
    if (IsMissing(cell)) {
      problem = absl::StrCat("is missing", cell.empty() ? "" : " (" + Quoted(cell) + ")",
                             "; fill it in", kOrDrop);
    } else if (!number) {
      const char* remedy = ResemblesNumber(cell)
                               ? "write one plain number, with no unit or separator of thousands"
                               : "correct it";
      problem = absl::StrCat("is ", Quoted(cell), ", not a number; ", remedy, kOrDrop);
      if (row == 0) problem += ". If the line is no row, give --header yes or --skip-lines";
    } else if (!std::isfinite(static_cast<float>(number->value))) {
      problem = absl::StrCat("is ", Quoted(cell), ", infinite or too large for float32; rescale it",
                             kOrDrop);
    } else {
      problem = absl::StrCat("is ", Quoted(cell), ", which ", marks_.Conflict());
    }
    Fail(Reason::kInvalidData, Place(row, record.source.line), ", column ",
         Quoted(layout_.names[column]), " ", problem);
  }

  const Layout layout_;
  DecimalMarks marks_;
  Table table_;
  Choice choice_;
  // Those by which a line is told to be a row.
  std::vector<Index> number_columns_;
  Index rows_ = 0;
  // Left out for having no values in the first rows.
  std::set<Index> thought_empty_;
  LabelCollector labels_;
};

}  // namespace

Table ReadTextTable(std::string_view text, const ReadOptions& options) {
  return TextTableReader(text, options).Read();
}

}  // namespace varibatch::io
