#include "core/io/text/layout.h"

#include "core/io/non_features.h"
#include "core/io/text/cells.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

Index FilledCells(const SampleRecord& record) {
  return std::ssize(record.cells) - std::ranges::count(record.cells, "");
}

bool HasNumber(const SampleRecord& record) {
  return std::ranges::any_of(record.cells, ResemblesNumber);
}

class LayoutFinder {
 public:
  LayoutFinder(Passage passage, const ReadOptions& options)
      : options_(options),
        passage_(passage),
        delimiter_(FindDelimiter(passage, options)),
        sample_(Sample(passage, delimiter_)),
        width_(TableWidth()) {}

  Layout Find() {
    const size_t top = options_.skip_lines ? FirstBesideComments() : FirstFullRecord();
    size_t first_row = top;
    size_t titles = top;
    std::vector<std::string> names =
        top > 0 ? NamesInComment(sample_[top - 1]) : std::vector<std::string>();
    const bool fits = Fits(sample_[top]);
    if (!names.empty() && HasNumber(sample_[top])) {
      --titles;
    } else if (fits && IsHeader(sample_[top], RowsFrom(top + 1), width_, options_)) {
      names = sample_[first_row++].cells;
    } else if (top > 0 && IsHeaderWithGaps(sample_[top - 1])) {
      names = sample_[--titles].cells;
    } else {
      names.clear();
      // With no header between, what may be a damaged row is read as one, and so reported.
      first_row = titles =
          std::ranges::find_if(sample_.begin(), sample_.begin() + top,
                               [&](const auto& record) { return MayBeRow(record); }) -
          sample_.begin();
      RefuseIfDecimalCommas(first_row);
    }
    if (first_row == sample_.size()) {
      Fail(Reason::kInvalidData, "has a header and no rows; give at least one");
    }
    return Describe(std::move(names), titles, first_row);
  }

 private:
  Index TableWidth() const {
    const Index usual = UsualWidth(sample_, /*of_numbers=*/!options_.no_features);
    if (usual == 0) {
      Fail(Reason::kInvalidData, "has no rows of numbers",
           sample_.empty() ? "" : ": it begins with " + Quoted(sample_[0].source.text),
           "; give a table of numbers, and its --delimiter if that is unusual");
    }
    Matrix::CheckShape(1, usual);
    Index width = 1;
    for (const SampleRecord& record : sample_) {
      if (std::ssize(record.cells) != usual) continue;
      while (!record.HasWidth(width)) ++width;
    }
    return width;
  }

  bool Fits(const SampleRecord& record) const {
    return !record.is_comment() && record.HasWidth(width_);
  }

  std::vector<const SampleRecord*> RowsFrom(size_t first) const {
    std::vector<const SampleRecord*> rows;
    for (size_t i = first; i < sample_.size(); ++i) {
      if (Fits(sample_[i]) && FilledCells(sample_[i]) > 0) rows.push_back(&sample_[i]);
    }
    return rows;
  }

  size_t FirstBesideComments() const {
    return std::ranges::find_if_not(sample_, &SampleRecord::is_comment) - sample_.begin();
  }

  // A spreadsheet pads its title to the table's width with empty cells. A header has none, except
  // at its start, above pandas' index.
  size_t FirstFullRecord() const {
    const std::vector<const SampleRecord*> rows = RowsFrom(0);
    if (rows.empty()) return 0;
    std::vector<Index> filled(width_);
    for (const SampleRecord* row : rows) {
      for (Index i = 0; i < width_; ++i) filled[i] += row->cells[i].empty() ? 0 : 1;
    }
    const auto full = std::ranges::find_if(rows, [&](const SampleRecord* row) {
      Index i = 0;
      while (row->cells[i].empty()) ++i;
      while (i < width_ && (!row->cells[i].empty() || 2 * filled[i] < std::ssize(rows))) ++i;
      return i == width_;
    });
    return (full == rows.end() ? rows.front() : *full) - sample_.data();
  }

  // numpy.savetxt writes its header after "# ".
  std::vector<std::string> NamesInComment(const SampleRecord& record) const {
    if (!record.is_comment() || options_.header == false) return {};
    const std::vector<SampleRecord> names = Sample({record.source.text.substr(1)}, delimiter_);
    if (names.size() != 1 || !names[0].HasWidth(width_) || HasNumber(names[0])) return {};
    return names[0].cells;
  }

  bool IsHeaderWithGaps(const SampleRecord& record) const {
    return options_.header != false && Fits(record) && 2 * FilledCells(record) > width_ &&
           std::ranges::none_of(record.cells, [](const std::string& cell) {
             return ResemblesNumber(cell) || (!cell.empty() && IsMissing(cell));
           });
  }

  bool MayBeRow(const SampleRecord& record) const {
    return !record.is_comment() && (FilledCells(record) > 1 || Fits(record) ||
                                    std::ranges::any_of(record.cells, [](const std::string& cell) {
                                      return ParseNumber(cell).has_value();
                                    }));
  }

  // "1,5" is two columns, unless a name stands above it or there is a "1,05".
  void RefuseIfDecimalCommas(size_t first_row) const {
    if (delimiter_ != ',' || width_ != 2 || !options_.delimiter.empty()) return;
    bool suspect =
        options_.decimal == "," || (first_row > 0 && !sample_[first_row - 1].is_comment());
    for (const SampleRecord* row : RowsFrom(first_row)) {
      if (!ParseNumber(row->source.text)) return;
      suspect |= row->cells[1].size() > 1 && row->cells[1].starts_with('0');
    }
    if (!suspect) return;
    Fail(Reason::kInvalidData, "could be two columns, or one with decimal commas; give ",
         "--delimiter ',' for two, or --delimiter ';' for one");
  }

  Layout Describe(std::vector<std::string> names, size_t titles, size_t first_row) const {
    const Passage start = sample_[first_row].source;
    const bool named = !names.empty();
    Layout layout{delimiter_,
                  {{start.text.data(), passage_.text.end()}, start.line},
                  named ? std::move(names) : PositionsAsNames(width_)};
    layout.names.resize(width_);
    const std::vector<const SampleRecord*> rows = RowsFrom(first_row);
    bool only_index_so_far = width_ > 1;
    for (Index i = 0; i < width_; ++i) {
      std::string& name = layout.names[i];
      only_index_so_far &= name.empty();
      layout.kinds.push_back(only_index_so_far || IsRowIndexName(name) ? ColumnKind::kRowIndex
                                                                       : KindOfColumn(rows, i));
      if (name.empty()) name = absl::StrCat("Unnamed: ", i);
    }
    if (titles > 0) {
      layout.left_out.push_back(absl::StrCat(Counted(static_cast<Index>(titles), "line"),
                                             " above the table (", Quoted(sample_[0].source.text),
                                             titles > 1 ? ", ...)" : ")"));
    }
    if (named && HasNumber(sample_[first_row - 1])) {
      layout.left_out.push_back(
          absl::StrCat("line ", sample_[first_row - 1].source.line, " (the header)"));
    }
    return layout;
  }

  const ReadOptions& options_;
  Passage passage_;
  char delimiter_;
  std::vector<SampleRecord> sample_;
  Index width_;
};

}  // namespace

Layout FindLayout(Passage passage, const ReadOptions& options) {
  return LayoutFinder(passage, options).Find();
}

}  // namespace varibatch::io
