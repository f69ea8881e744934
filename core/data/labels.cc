#include "core/data/labels.h"

#include <unordered_map>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "core/base/error.h"

namespace varibatch {
namespace {

// Removes the leading run of digits and returns it without its leading zeros.
std::string_view TakeNumber(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size()));
}

std::strong_ordering CompareByRuns(std::string_view a, std::string_view b) {
  while (!a.empty() && !b.empty()) {
    if (absl::ascii_isdigit(a[0]) && absl::ascii_isdigit(b[0])) {
      const std::string_view x = TakeNumber(a);
      const std::string_view y = TakeNumber(b);
      if (x != y) return x.size() != y.size() ? x.size() <=> y.size() : x <=> y;
    } else if (a[0] != b[0]) {
      return a <=> b;
    } else {
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.size() <=> b.size();
}

std::string NameOf(int64_t code, std::span<const std::string> names) {
  if (names.empty()) return absl::StrCat(code);
  if (code < 0 || code >= std::ssize(names)) {
    Fail(Reason::kInvalidData, "label ", code, " is not a position among the ", names.size(),
         " label names; number them from 0");
  }
  if (names[code].size() > Labels::kLongestName) {
    Fail(Reason::kLimitExceeded, "a label is ", names[code].size(),
         " bytes long, above the limit of ", Labels::kLongestName, "; shorten the labels");
  }
  return names[code];
}

}  // namespace

bool NaturalLess(std::string_view a, std::string_view b) {
  int64_t x = 0;
  int64_t y = 0;
  const bool a_integer = absl::SimpleAtoi(a, &x);
  const bool b_integer = absl::SimpleAtoi(b, &y);
  if (a_integer != b_integer) return a_integer;
  const std::strong_ordering order = a_integer ? x <=> y : CompareByRuns(a, b);
  return order != 0 ? order < 0 : a < b;
}

Labels Labels::From(std::span<const int64_t> codes, std::span<const std::string> names) {
  std::unordered_map<int64_t, int32_t> class_of;
  Labels labels;
  for (const int64_t code : codes) {
    if (class_of.try_emplace(code).second) labels.names.push_back(NameOf(code, names));
    if (std::ssize(class_of) > kMostClasses) {
      Fail(Reason::kLimitExceeded, "the labels have more than ", kMostClasses,
           " classes; leave them out or group them");
    }
  }
  std::ranges::sort(labels.names, NaturalLess);
  labels.names.erase(std::ranges::unique(labels.names).begin(), labels.names.end());
  for (auto& [code, id] : class_of) {
    const auto found = std::ranges::lower_bound(labels.names, NameOf(code, names), NaturalLess);
    id = static_cast<int32_t>(found - labels.names.begin());
  }
  labels.classes = Buffer<int32_t>(std::ssize(codes));
  labels.sizes.resize(labels.names.size());
  for (Index i = 0; i < std::ssize(codes); ++i) {
    ++labels.sizes[labels.classes[i] = class_of[codes[i]]];
  }
  return labels;
}

}  // namespace varibatch
