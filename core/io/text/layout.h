#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/io/columns.h"
#include "core/io/text/records.h"

namespace varibatch::io {

// Where the table lies in a text file, and what its columns hold, as told from its first records.
struct Layout {
  char delimiter = ',';
  // From row 0 on.
  Passage body;
  // By column. Empty cells at the end of every record are not columns.
  std::vector<std::string> names;
  std::vector<ColumnKind> kinds{};
  std::vector<std::string> left_out{};
  // Of word vectors: whatever stands before the numbers is a token.
  bool has_tokens = false;
  std::optional<Index> stated_rows{};
};

// Of CSV, TSV or whitespace-separated text.
Layout FindLayout(Passage passage, const ReadOptions& options);
// Of the text formats of word2vec, fastText and GloVe, if it is one.
std::optional<Layout> FindWordVectors(Passage passage, const ReadOptions& options);

void ReadTextTable(const Layout& layout, Table& table);

// The character that --delimiter names.
char DelimiterNamed(std::string_view option);
// That one or, by default, the one that makes the most of the text into numbers.
char FindDelimiter(Passage passage, const ReadOptions& options);
// The first of `marks` that cuts most records, or all, into as many cells as the first record.
char EvenDelimiter(Passage passage, std::string_view marks, bool of_all);

// The most common number of cells among the records that hold a number, or with `of_numbers` false
// among all; 0 if there are none.
Index UsualWidth(std::span<const SampleRecord> sample, bool of_numbers = true);

// Records that all have at least the table's number of cells.
using Rows = std::span<const SampleRecord* const>;
ColumnKind KindOfColumn(Rows rows, Index column);

// Whether `first` names the `width` columns of the rows below it. Refuses to guess where it could
// as well be a row, because a wrong guess would shift every index.
bool IsHeader(const SampleRecord& first, Rows below, Index width, const ReadOptions& options);

}  // namespace varibatch::io
