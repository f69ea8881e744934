#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/types.h"

namespace arrow::csv {
class BlockParser;
}

namespace varibatch::io {

// Stands for any run of spaces and tabs.
constexpr char kWhitespace = ' ';
// Never splits a line.
constexpr char kNoDelimiter = '\x1f';

// Text, and the number of its first line, counting from 1 as editors do.
struct Passage {
  std::string_view text;
  Index line = 1;
};

// Removes the first line and returns it without its end, which is LF, CRLF or CR.
std::string_view TakeLine(std::string_view& text);
// The same, but it refuses a line above the limit.
Passage TakeLimitedLine(Passage& rest);
// Removes and returns the first run of characters other than spaces and tabs, if one is left.
std::string_view TakeWord(std::string_view& line);

// A line, or several if a quoted cell has line breaks.
template <typename Cell>
struct BasicRecord {
  // "# ...", as numpy.savetxt writes above and below its rows.
  bool is_comment() const { return source.text.starts_with("# ") || source.text == "#"; }
  // Whether there are `width` cells, or more that are empty.
  bool HasWidth(Index width) const {
    return std::ssize(cells) >= width &&
           std::all_of(cells.begin() + width, cells.end(), std::mem_fn(&Cell::empty));
  }

  Passage source;
  // Unquoted and trimmed.
  std::vector<Cell> cells;
  // A quote opens and the file ends before it closes. The record is then its first line, uncut.
  bool unclosed = false;
};
using Record = BasicRecord<std::string_view>;
using SampleRecord = BasicRecord<std::string>;

// Splits text into records of any number of cells, and passes over blank lines.
class RecordReader {
 public:
  RecordReader(Passage passage, char delimiter);
  ~RecordReader();

  // Null at the end. The record is valid until the next call.
  Record* Next();

  // Those above the last record.
  Index blank_lines() const { return blank_lines_; }

 private:
  void ParseBlock(std::string_view text);
  // `text` begins with the record's first line, which has been taken already.
  void TakeRow(std::string_view text);
  bool AddCell(std::string_view cell);

  Passage rest_;
  char delimiter_;
  Index blank_lines_ = 0;
  // The block that Arrow has parsed last, with its cells row after row. A blank line is a row too.
  std::unique_ptr<arrow::csv::BlockParser> parser_;
  std::vector<std::string_view> cells_;
  Index width_ = 0;
  Index rows_ = 0;
  Index next_row_ = 0;
  size_t block_bytes_ = 0;
  Record record_;
};

// The first records, enough to tell the layout from.
std::vector<SampleRecord> Sample(Passage passage, char delimiter);

}  // namespace varibatch::io
