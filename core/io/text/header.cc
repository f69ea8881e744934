#include "core/io/text/cells.h"
#include "core/io/text/layout.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

// From this many columns, a row of whole numbers that reads 0, 1, 2, ... is no coincidence.
constexpr Index kLongCount = 16;

// How the first record compares with the rows below it.
struct Evidence {
  Evidence(const SampleRecord& first, Rows below, Index width) {
    for (Index column = 0; column < width; ++column) {
      const std::string& cell = first.cells[column];
      const ColumnKind kind = KindOfColumn(below, column);
      const bool above_numbers =
          below.empty() || kind == ColumnKind::kNumbers || kind == ColumnKind::kTextVectors;
      if (!ResemblesNumber(cell)) {
        if (above_numbers && !IsMissing(cell) && word.empty()) word = cell;
        continue;
      }
      has_numbers |= above_numbers;
      number_above_text |= !above_numbers;
      all_integers &= IsInteger(cell);
      if (!all_integers) continue;
      integers.push_back(ParseNumber(cell).value_or(Number{}).value);
      if (!above_numbers || below.empty()) continue;
      const bool fractions = std::ranges::none_of(
          below, [&](const SampleRecord* row) { return IsInteger(row->cells[column]); });
      (fractions ? above_fractions : above_integers) = true;
    }
  }

  Index count() const { return std::ssize(integers); }

  bool Rises() const {
    return all_integers &&
           std::ranges::adjacent_find(integers, std::greater_equal()) == integers.end();
  }
  bool IsConsecutive() const {
    return Rises() && integers.back() - integers.front() == static_cast<double>(count() - 1);
  }

  // The first cell of text above a column of numbers.
  std::string_view word;
  bool has_numbers = false;
  bool number_above_text = false;
  bool all_integers = true;
  std::vector<double> integers;
  // Some column's cells are all written as fractions, as pandas writes floats; some column's are
  // not.
  bool above_fractions = false;
  bool above_integers = false;
};

bool NamesChosenColumn(const SampleRecord& first, const ReadOptions& options) {
  return std::ranges::any_of(first.cells, [&](const std::string& cell) {
    return !cell.empty() && !ResemblesNumber(cell) &&
           (cell == options.label_column || std::ranges::count(options.columns, cell) > 0 ||
            std::ranges::count(options.drop_columns, cell) > 0 ||
            std::ranges::count(options.attributes, cell) > 0);
  });
}

// For a first record that reads 0, 1, 2, ..., as pandas names columns that have no names.
bool IsSurelyPandas(const Evidence& first, bool unnamed_first, Rows below) {
  if (first.count() < 2) return false;
  if (first.above_fractions && !first.above_integers) return true;
  if (first.count() < 3) return false;
  if (first.above_fractions || unnamed_first || first.number_above_text || !first.word.empty()) {
    return true;
  }
  const bool count_goes_on = below.empty() || below[0]->cells[0] == absl::StrCat(first.count());
  return first.count() >= kLongCount && !count_goes_on;
}

[[noreturn]] void FailAmbiguous(const SampleRecord& first, std::string_view cause) {
  Fail(Reason::kInvalidData, "line ", first.source.line, " (", Quoted(first.source.text), ") ",
       cause, ", so it could be the header or row 0; say which with --header yes or --header no");
}

bool CountsFromZero(Rows rows) {
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i]->cells[0] != absl::StrCat(i)) return false;
  }
  return !rows.empty();
}

}  // namespace

ColumnKind KindOfColumn(Rows rows, Index column) {
  std::vector<std::string_view> cells(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) cells[i] = rows[i]->cells[column];
  return KindOfCells(cells);
}

bool IsHeader(const SampleRecord& first, Rows below, Index width, const ReadOptions& options) {
  if (options.header) return *options.header;
  if (NamesChosenColumn(first, options)) return true;
  const Evidence evidence(first, below, width);
  if (options.no_features && !evidence.has_numbers && evidence.word.empty()) {
    FailAmbiguous(first, "is text above text");
  }
  if (!evidence.has_numbers) return !evidence.word.empty();
  if (!evidence.all_integers) return false;

  const bool unnamed_first = first.cells[0].empty();
  if (unnamed_first && CountsFromZero(below)) return true;
  if (evidence.IsConsecutive() && evidence.integers[0] == 0) {
    if (IsSurelyPandas(evidence, unnamed_first, below)) return true;
    FailAmbiguous(first, "counts from 0, as pandas names columns");
  }
  if (!evidence.word.empty()) {
    FailAmbiguous(first, absl::StrCat("has the text ", Quoted(evidence.word), " among numbers"));
  }
  if (unnamed_first && KindOfColumn(below, 0) == ColumnKind::kText) {
    FailAmbiguous(first, "begins with an empty cell, as pandas heads its index");
  }
  // Years, wavelengths, or what is left of pandas' numbers.
  if (evidence.count() >= 3 && evidence.Rises() &&
      ((evidence.above_fractions && !evidence.above_integers) ||
       (evidence.IsConsecutive() && evidence.integers[0] >= 1000))) {
    FailAmbiguous(first, "has only whole numbers that rise");
  }
  return false;
}

}  // namespace varibatch::io
