#include <re2/re2.h>

#include "core/io/text/cells.h"
#include "core/io/text/layout.h"

namespace varibatch::io {
namespace {

bool IsTokenAndNumbers(const SampleRecord& record) {
  return record.cells.size() > 1 &&
         std::all_of(record.cells.begin() + 1, record.cells.end(), ParseNumber);
}

// Not a number, nor the first cells of another table, as in "cat,0.5 1.5 2.5".
bool IsWord(const std::string& token) {
  static const RE2 cells(R"([,;|][-+]?\d*\.\d+(e[-+]?\d+)?$)", RE2::Latin1);
  return !ResemblesNumber(token) && !IsMissing(token) && !RE2::PartialMatch(token, cells);
}

}  // namespace

std::optional<Layout> FindWordVectors(Passage passage, const ReadOptions& options) {
  if (options.header == true ||
      (!options.delimiter.empty() && DelimiterNamed(options.delimiter) != kWhitespace))
    return {};
  const std::vector<SampleRecord> sample = Sample(passage, kWhitespace);
  if (sample.size() < 2) return {};
  static const RE2 shape(R"((\d+) (\d+) *)");
  Index rows = 0;
  Index columns = 0;
  const bool counted = RE2::FullMatch(sample[0].source.text, shape, &rows, &columns) &&
                       columns == std::ssize(sample[1].cells) - 1;
  const auto records = std::span(sample).subspan(counted ? 1 : 0);
  const SampleRecord& first = records[0];
  if (!IsTokenAndNumbers(first) || first.source.text.find('\t') != std::string_view::npos)
    return {};
  const Index words = std::ranges::count_if(records, [&](const SampleRecord& record) {
    return record.cells.size() == first.cells.size() && IsWord(record.cells[0]) &&
           IsTokenAndNumbers(record);
  });
  // A first line of whole numbers, such as years, may be a header.
  const bool row_first =
      first.cells[0] == "#" ||
      first.source.text.find('.', first.cells[0].size()) != std::string_view::npos;
  const bool mostly_words = 2 * words >= std::ssize(records);
  if (counted ? columns < 2 && !mostly_words : !mostly_words || !row_first) return {};
  Layout layout{kWhitespace,
                {{first.source.text.data(), passage.text.end()}, first.source.line},
                PositionsAsNames(std::ssize(first.cells))};
  layout.kinds.assign(first.cells.size(), ColumnKind::kNumbers);
  layout.kinds[0] = ColumnKind::kText;
  layout.has_tokens = true;
  if (counted) layout.stated_rows = rows;
  return layout;
}

}  // namespace varibatch::io
