#include "core/io/text/vector_text.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/data/matrix.h"
#include "core/io/text/cells.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

bool IsOpening(char c) { return c == '[' || c == '(' || c == '{'; }
bool IsClosing(char c) { return c == ']' || c == ')' || c == '}'; }
bool IsSpacing(char c) { return c <= ' ' && c >= 0; }
bool IsQuote(char c) { return c == '"' || c == '\''; }

// "1,5" and "1 234" are not two numbers.
bool IsOneDressedNumber(std::string_view cell) {
  static const RE2 dressed(R"([-+]?(\d+,\d+|[1-9]\d{0,2}([ ,]\d{3})+([.,]\d+)?))", RE2::Latin1);
  return RE2::FullMatch(cell, dressed);
}

bool AppendListed(std::string_view text, std::vector<float>& out) {
  const char separator = absl::StrContains(text, ';')   ? ';'
                         : absl::StrContains(text, '|') ? '|'
                                                        : ',';
  const bool spaces_separate = !absl::StrContains(text, separator);
  Index depth = 0;
  // Spark's sparse "(3,[0,2],[1.5,2.5])" is not five numbers, so all must lie at one depth.
  Index depth_of_numbers = -1;
  bool after_value = false;
  for (size_t at = 0; at < text.size() && std::ssize(out) <= Matrix::kMostColumns;) {
    const size_t begin = at;
    const char c = text[at++];
    if (IsSpacing(c) || (IsQuote(c) && depth > 0)) continue;
    if (IsClosing(c)) {
      --depth;
      if (depth < 0 || (depth == 0 && at < text.size())) return false;
      after_value = true;
    } else if (c == separator) {
      if (!std::exchange(after_value, false)) return false;
    } else if (after_value && !spaces_separate) {
      return false;
    } else if (IsOpening(c)) {
      ++depth;
      after_value = false;
    } else {
      at = std::find_if(&text[begin] + 1, text.end(),
                        [&](char end) {
                          return end == separator || IsSpacing(end) || IsClosing(end) ||
                                 IsOpening(end) || IsQuote(end) || end == '=';
                        }) -
           text.begin();
      // A keyword such as "dtype=float32" ends the call, and "array" or "np.float32" begins one.
      if (at < text.size() && text[at] == '=' && depth_of_numbers > depth)
        return depth == 1 && text.ends_with(')');
      if (at < text.size() && IsOpening(text[at]) && absl::ascii_isalpha(c)) continue;
      const std::optional<Number> number = ParseNumber(text.substr(begin, at - begin));
      if (!number || number->mark == ',' || (depth_of_numbers >= 0 && depth != depth_of_numbers))
        return false;
      out.push_back(static_cast<float>(number->value));
      depth_of_numbers = depth;
      after_value = true;
    }
  }
  Matrix::CheckShape(1, std::max<Index>(std::ssize(out), 1));
  return depth == 0 && after_value && depth_of_numbers >= 0;
}

}  // namespace

bool IsVectorText(std::string_view cell) {
  static const std::string number =
      R"((?:[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf)|nan|true|false|null|none|\.\.\.))";
  static const std::string open =
      R"((?:(?:array|tensor|c|\w*vector|np\.\w+|float\d*|decimal)?[\[({]\s*))";
  static const std::string gap = R"((?:\s*[,;|]\s*|\s+))";
  static const RE2 enclosed(
      absl::StrCat("(?i)^(?:", open, "+['\"]?", number, R"(['"]?(?:[\])]+,\s*|)", gap, ")", open,
                   "*['\"]?", number, R"(|\[+\s*)", number, R"(\s*\]+$))"),
      RE2::Latin1);
  static const RE2 bare(absl::StrCat("(?i)", number, "(?:", gap, number, ")+"), RE2::Latin1);
  if (RE2::PartialMatch(cell, enclosed)) return true;
  // A few whole numbers with nothing around them may be a date or a telephone's.
  static const RE2 many(absl::StrCat("^(?:[^,;|\\s]+", gap, "){7}"), RE2::Latin1);
  return RE2::FullMatch(cell, bare) &&
         (std::ranges::count(cell, '.') > 1 || RE2::PartialMatch(cell, many));
}

bool MayEncodeVector(std::string_view cell) {
  static const RE2 encoded(
      R"((?s)^(?:[\w.]*[\[({<](?:.*\d\.\d){3}|\{\d+:|b['"].*\\x|[\w+/=-]{170}[\w+/=-]*$|\\x[[:xdigit:]]{24}))",
      RE2::Latin1);
  return RE2::PartialMatch(cell, encoded);
}

void AppendVectorText(std::string_view cell, std::vector<float>& out) {
  if (const std::optional<Number> number = ParseNumber(cell); number && number->mark != ',') {
    return out.push_back(static_cast<float>(number->value));
  }
  cell = absl::StripAsciiWhitespace(cell);
  if (IsMissing(cell))
    Fail(Reason::kInvalidData, "is missing; fill it in, or name other --columns");
  if (!IsOneDressedNumber(cell) && AppendListed(cell, out)) return;
  Fail(Reason::kInvalidData, "is ", Quoted(cell),
       absl::StrContains(cell, "...")
           ? ", cut short with '...' as NumPy prints long arrays; save each in full by tolist()"
           : ", not a whole vector of finite numbers; write each as in [0.5, 1.5]",
       ", or name other --columns");
}

void CheckVector(std::span<const float> vector, Index& width) {
  if (vector.empty())
    Fail(Reason::kInvalidData, "is an empty list; fill it in, or name other --columns");
  if (width == 0) width = std::ssize(vector);
  if (std::ssize(vector) != width) {
    Fail(Reason::kInvalidData, "has ", Counted(std::ssize(vector), "value"), " where row 0 has ",
         width, "; pad or pool the lists to one length, or name other --columns");
  }
  if (std::ranges::all_of(vector, [](float x) { return std::isfinite(x); })) return;
  Fail(Reason::kInvalidData, "has a value that is NaN, infinite or too large for float32; correct ",
       "it, or name other --columns");
}

}  // namespace varibatch::io
