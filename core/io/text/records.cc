#include "core/io/text/records.h"

#include <arrow/csv/parser.h>

#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/error.h"
#include "core/io/columnar/arrow_support.h"
#include "core/io/text/cells.h"

namespace varibatch::io {
namespace {

constexpr size_t kLongestRecord = size_t{32} << 20;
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

size_t RecordReader::Parse(std::string_view text) {
  arrow::csv::ParseOptions options;
  options.delimiter = delimiter_;
  options.newlines_in_values = true;
  // A parser holds every row to its first row's width, so a row of another needs a new one.
  uint32_t size = 0;
  arrow::Status parsed = parser_ == nullptr ? arrow::Status::OK() : parser_->Parse(text, &size);
  if (parser_ == nullptr || parsed.IsInvalid() || size == 0) {
    parser_ = std::make_unique<arrow::csv::BlockParser>(ChargedPool(), options, /*num_cols=*/-1,
                                                        /*first_row=*/-1, /*max_num_rows=*/1);
    parsed = parser_->Parse(text, &size);
  }
  if (parsed.IsInvalid()) return 0;
  Check(parsed);
  Check(parser_->VisitLastRow([&](const uint8_t* cell, uint32_t length, bool /*quoted*/) {
    AddCell({reinterpret_cast<const char*>(cell), length});
    return arrow::Status::OK();
  }));
  return size;
}

// Only the cells from the first quote to the last go to Arrow's parser, as splitting is quicker.
bool RecordReader::SplitLine(std::string_view line) {
  const auto split = [&](std::string_view cells) {
    for (const std::string_view cell : absl::StrSplit(cells, delimiter_)) AddCell(cell);
    return true;
  };
  const auto* last_quote = static_cast<const char*>(memrchr(line.data(), '"', line.size()));
  if (last_quote == nullptr) return split(line);
  const size_t begin = line.rfind(delimiter_, line.find('"')) + 1;
  const size_t end = std::min(line.find(delimiter_, last_quote - line.data()), line.size());
  if (begin > 0) split(line.substr(0, begin - 1));
  if (Parse(absl::StrCat(line.substr(begin, end - begin), "\n")) == 0) return false;
  return end == line.size() || split(line.substr(end + 1));
}

void RecordReader::ParseQuotedLines(std::string_view text) {
  record_.cells.clear();
  text = text.substr(0, kLongestRecord);
  size_t size = 0;
  for (size_t window = record_.source.text.size(); size == 0 && window < 2 * text.size();) {
    window *= 2;
    size = Parse(absl::StrCat(text.substr(0, window), window >= text.size() ? "\n" : ""));
  }
  if (size == 0 || size > kLongestRecord) {
    record_.unclosed = true;
    record_.cells = {record_.source.text};
    return;
  }
  while (!rest_.text.empty() && rest_.text.data() < text.data() + std::min(size, text.size())) {
    record_.source.text = {text.begin(), TakeLine(rest_.text).end()};
    ++rest_.line;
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
      continue;
    }
    blank_lines_ += blanks;
    record_.cells.clear();
    record_.unclosed = false;
    if (delimiter_ == kWhitespace) {
      for (auto word = TakeWord(line); !word.empty() && AddCell(word);) word = TakeWord(line);
    } else if (!SplitLine(line)) {
      ParseQuotedLines(text);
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
