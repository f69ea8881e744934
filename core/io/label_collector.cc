#include "core/io/label_collector.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "core/io/array.h"
#include "core/io/text/cells.h"
#include "core/io/wording.h"

namespace varibatch::io {

int64_t LabelCollector::CodeOf(std::string_view label) {
  if (const auto found = code_of_.find(label); found != code_of_.end()) return found->second;
  if (label.size() > Labels::kLongestName || std::ssize(names_) >= Labels::kMostClasses) {
    Fail(Reason::kLimitExceeded, "the label of row ", size(), " (counting from 0), ", Quoted(label),
         ", is past the limit of ", Labels::kMostClasses, " classes with names of ",
         Labels::kLongestName, " bytes; shorten the labels or group them");
  }
  names_.emplace_back(label);
  return code_of_[label] = std::ssize(names_) - 1;
}

void LabelCollector::Add(std::string_view label) {
  if (label.empty()) {
    Fail(Reason::kInvalidData, "the label of row ", size(),
         " (counting from 0) is missing; give every row a label");
  }
  codes_.push_back(CodeOf(label));
}

void LabelCollector::Add(const Labels& labels) {
  for (const int32_t id : labels.classes) codes_.push_back(CodeOf(labels.names[id]));
}

Labels LabelCollector::FinishAsNumbersIfAllAre() const {
  const auto is_number = [](const std::string& name) {
    return ParseNumber(name) && !absl::ascii_isalpha(name.back());
  };
  const auto is_word = [&](const std::string& name) {
    return !is_number(name) && !IsMissing(name);
  };
  if (std::ranges::any_of(names_, is_word) || std::ranges::none_of(names_, is_number)) {
    return Finish();
  }
  // Codes are given out in order of first appearance.
  std::vector<std::string> numbers;
  for (Index row = 0; row < size(); ++row) {
    if (codes_[row] < std::ssize(numbers)) continue;
    const std::string& name = names_[codes_[row]];
    if (!is_number(name)) {
      Fail(Reason::kInvalidData, "the label of row ", row, " (counting from 0) is missing (",
           Quoted(name), "); give every row a label");
    }
    int64_t whole = 0;
    if (!absl::SimpleAtoi(name, &whole)) whole = WholeLabel(ParseNumber(name)->value, row);
    numbers.push_back(absl::StrCat(whole));
  }
  return Labels::From(codes_, numbers);
}

}  // namespace varibatch::io
