#include "core/io/text/records.h"

#include <arrow/csv/parser.h>

#include <limits>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/error.h"
#include "core/io/columnar/arrow_support.h"
#include "core/io/text/cells.h"

namespace varibatch::io {
namespace {

constexpr size_t kLongestRecord = size_t{32} << 20;
// Its cells stay in the cache.
constexpr size_t kLargestBlock = size_t{64} << 10;
// However long they are.
constexpr size_t kFewestSampleRecords = 5;

}  // namespace

std::string_view TakeLine(std::string_view& text) {
  // By windows, or each line that ends in CR would have the whole file searched for LF.
  constexpr size_t kWindow = 1024;
  size_t size = 0;
  for (size_t step = kWindow; step == kWindow; size += step) {
    std::string_view window = text.substr(size, kWindow);
    window = window.substr(0, window.find('\n'));
    step = std::min(window.find('\r'), window.size());
  }
  const std::string_view line = text.substr(0, size);
  text.remove_prefix(size);
  absl::ConsumePrefix(&text, "\r");
  absl::ConsumePrefix(&text, "\n");
  return line;
}

Passage TakeLimitedLine(Passage& rest) {
  const Passage line{TakeLine(rest.text), rest.line++};
  if (line.text.size() < kLongestRecord) return line;
  Fail(Reason::kLimitExceeded, "line ", line.line, " is above the limit of ", kLongestRecord >> 20,
       " MiB; save the data as .npy or Parquet");
}

std::string_view TakeWord(std::string_view& line) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  const auto* begin = std::ranges::find_if_not(line, is_blank);
  const auto* end = std::find_if(begin, line.end(), is_blank);
  line = {end, line.end()};
  return {begin, end};
}

RecordReader::RecordReader(Passage passage, char delimiter)
    : rest_(passage), delimiter_(delimiter) {}

RecordReader::~RecordReader() = default;

// Cells take more memory than their bytes, and a table with more of them is refused anyway.
bool RecordReader::AddCell(std::string_view cell) {
  if (std::ssize(record_.cells) > Matrix::kMostColumns) return false;
  record_.cells.push_back(Trimmed(cell));
  return true;
}

// A parser holds every row to its first row's width, so a block ends before a row of another.
void RecordReader::ParseBlock(std::string_view text) {
  Index first_uneven = std::numeric_limits<Index>::max();
  arrow::csv::ParseOptions options;
  options.delimiter = delimiter_;
  options.newlines_in_values = true;
  options.ignore_empty_lines = false;
  options.invalid_row_handler = [&](const arrow::csv::InvalidRow& row) {
    first_uneven = std::min(first_uneven, row.number);
    return arrow::csv::InvalidRowResult::Skip;
  };
  parser_ = std::make_unique<arrow::csv::BlockParser>(ChargedPool(), options, /*num_cols=*/-1,
                                                      /*first_row=*/0);
  uint32_t size = 0;
  const arrow::Status parsed = parser_->Parse(text, &size);
  next_row_ = rows_ = 0;
  if (parsed.IsInvalid()) return;  // No row ends within the text.
  Check(parsed);
  rows_ = std::min<Index>(parser_->num_rows(), first_uneven);
  // Blocks grow while the rows are even, so that little is ever parsed twice.
  block_bytes_ = rows_ == first_uneven ? 0 : std::min(2 * text.size(), kLargestBlock);
  width_ = std::min<Index>(parser_->num_cols(), Matrix::kMostColumns + 1);
  cells_.resize(parser_->num_rows() * width_);
  for (int32_t column = 0; column < width_; ++column) {
    Index at = column;
    Check(parser_->VisitColumn(column, [&](const uint8_t* cell, uint32_t length, bool /*quoted*/) {
      cells_[std::exchange(at, at + width_)] = {reinterpret_cast<const char*>(cell), length};
      return arrow::Status::OK();
    }));
  }
}

void RecordReader::TakeRow(std::string_view text) {
  const std::string_view line = record_.source.text;
  // A quoted cell may go on below the line.
  for (size_t size = std::max(block_bytes_, line.size() + 1); next_row_ == rows_; size *= 2) {
    if (size < std::min(text.size(), kLongestRecord)) {
      ParseBlock(text.substr(0, size));
      continue;
    }
    // The file's last line may have no end.
    ParseBlock(
        absl::StrCat(text.substr(0, kLongestRecord), text.size() <= kLongestRecord ? "\n" : ""));
    if (rows_ > 0) break;
    record_.unclosed = true;
    record_.cells = {line};
    return;
  }
  const bool has_quotes = absl::StrContains(line, '"');
  for (std::string_view cell : std::span(cells_).subspan(next_row_++ * width_, width_)) {
    AddCell(cell);
    // The record has one more line for each break within a cell.
    while (has_quotes && TakeLine(cell).end() != cell.begin()) {
      record_.source.text = {text.begin(), TakeLine(rest_.text).end()};
      ++rest_.line;
    }
  }
}

Record* RecordReader::Next() {
  for (Index blanks = 0; !rest_.text.empty(); ++blanks) {
    const std::string_view text = rest_.text;
    record_.source = TakeLimitedLine(rest_);
    std::string_view line = record_.source.text;
    // Tabs alone are a row of empty cells in a TSV file.
    if (absl::StripAsciiWhitespace(line).empty() &&
        (delimiter_ != '\t' || !absl::StrContains(line, '\t'))) {
      next_row_ = std::min(next_row_ + 1, rows_);
      continue;
    }
    blank_lines_ += blanks;
    record_.cells.clear();
    record_.unclosed = false;
    if (delimiter_ == kWhitespace) {
      for (auto word = TakeWord(line); !word.empty() && AddCell(word);) word = TakeWord(line);
    } else {
      TakeRow(text);
    }
    return &record_;
  }
  return nullptr;
}

std::vector<SampleRecord> Sample(Passage passage, char delimiter) {
  std::vector<SampleRecord> sample;
  RecordReader reader(passage, delimiter);
  size_t bytes = 0;
  while (sample.size() < (bytes < kSampleBytes ? kSampleRows : kFewestSampleRecords)) {
    const Record* record = reader.Next();
    if (record == nullptr) break;
    sample.push_back(
        {record->source, {record->cells.begin(), record->cells.end()}, record->unclosed});
    bytes += record->source.text.size();
    if (record->unclosed) break;
  }
  return sample;
}

}  // namespace varibatch::io
