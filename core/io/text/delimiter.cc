#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/io/text/cells.h"
#include "core/io/text/layout.h"
#include "core/io/text/vector_text.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

// What the text looks like when it is split at one delimiter.
struct Trial {
  Trial(Passage passage, char candidate) : delimiter(candidate) {
    const std::vector<SampleRecord> sample = Sample(passage, delimiter);
    width = UsualWidth(sample);
    // Commas may be decimal marks, so they get no credit for cutting dressed-up numbers apart.
    const bool lenient = width > 1 && delimiter != ',' && delimiter != kWhitespace;
    for (const SampleRecord& record : sample) {
      if (std::ssize(record.cells) != width || record.is_comment()) continue;
      Index numbers = 0;
      for (const std::string& cell : record.cells) {
        if (!(lenient ? ResemblesNumber(cell) : ParseNumber(cell) || IsVectorText(cell))) continue;
        ++numbers;
        score += std::ssize(cell) + 1;
      }
      if (numbers > 0 && numbers < width) only_numbers = false;
    }
  }

  bool splits() const { return width > 1 && score > 0; }

  char delimiter;
  Index width = 0;
  // The bytes that are numbers.
  Index score = 0;
  bool only_numbers = true;
};

// Whether the line is one vector, in brackets or in quotes.
bool IsLoneVector(const SampleRecord& line) {
  const std::string& cell = line.cells[0];
  const bool quoted = absl::StripAsciiWhitespace(line.source.text).starts_with('"');
  if (!IsVectorText(cell) || (quoted && line.source.text.size() != cell.size() + 2)) return false;
  return quoted || absl::StrContains("])}", cell.back());
}

char Detect(Passage passage) {
  const std::string_view start = passage.text.substr(0, size_t{1} << 20);
  const auto occurs = [&](char c) { return start.find(c) != std::string_view::npos; };
  // No one's text is full of tabs by chance.
  if (occurs('\t') && Trial(passage, '\t').splits()) return '\t';
  if (const auto lines = Sample(passage, kNoDelimiter);
      !lines.empty() && IsLoneVector(lines.back()))
    return kNoDelimiter;
  std::optional<Trial> best;
  for (const char delimiter : {';', '|', ',', kWhitespace}) {
    if (!occurs(delimiter)) continue;
    const Trial trial(passage, delimiter);
    if (!trial.splits()) continue;
    // Text has spaces and numbers among its words, so spaces win only in a table without text.
    if (!best || (trial.score > best->score && (delimiter != kWhitespace || trial.only_numbers))) {
      best = trial;
    }
  }
  return best ? best->delimiter : kNoDelimiter;
}

}  // namespace

char EvenDelimiter(Passage passage, std::string_view marks, bool of_all) {
  for (const char delimiter : marks) {
    const std::vector<SampleRecord> sample = Sample(passage, delimiter);
    const Index alike = std::ranges::count_if(sample, [&](const SampleRecord& record) {
      return record.cells.size() > 1 && record.cells.size() == sample[0].cells.size();
    });
    if (of_all ? alike > 1 && alike == std::ssize(sample) : 2 * alike > std::ssize(sample))
      return delimiter;
  }
  return kNoDelimiter;
}

char FindDelimiter(Passage passage, const ReadOptions& options) {
  if (!options.delimiter.empty()) return DelimiterNamed(options.delimiter);
  // A table of attributes may have no numbers.
  const char even = EvenDelimiter(passage, options.no_features ? "\t;|," : "", /*of_all=*/false);
  return even != kNoDelimiter ? even : Detect(passage);
}

char DelimiterNamed(std::string_view option) {
  if (option == "tab" || option == "\\t" || option == "\t") return '\t';
  if (option == "space" || option == " ") return kWhitespace;
  if (option.size() == 1 && absl::ascii_ispunct(option[0]) && option != "\"") return option[0];
  Fail(Reason::kInvalidRequest, "--delimiter is ", Quoted(option),
       "; give one punctuation mark, 'tab' or 'space'");
}

Index UsualWidth(std::span<const SampleRecord> sample, bool of_numbers) {
  std::map<Index, Index> counts;
  for (const SampleRecord& record : sample) {
    if (!record.is_comment() &&
        (!of_numbers || std::ranges::any_of(record.cells, ResemblesNumber))) {
      ++counts[std::ssize(record.cells)];
    }
  }
  // Of two that are as common, the wider.
  const auto usual = std::ranges::max_element(
      counts, {}, [](auto each) { return std::pair(each.second, each.first); });
  return counts.empty() ? 0 : usual->first;
}

}  // namespace varibatch::io
