#include "core/io/text/cells.h"

#include <re2/re2.h>

#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/io/text/vector_text.h"

namespace varibatch::io {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kNoBreakSpace = "\u00a0";
constexpr std::string_view kMinusSign = "\u2212";

std::optional<double> ParseDouble(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (end != text.end() || error == std::errc::invalid_argument) return std::nullopt;
  // This one rounds what is out of range to 0 or infinity.
  if (error == std::errc::result_out_of_range && !absl::SimpleAtod(text, &value))
    return std::nullopt;
  if (std::isnan(value)) return std::nullopt;
  return value;
}

}  // namespace

std::string_view Trimmed(std::string_view cell) {
  if (cell.empty() || (cell.front() > '"' && cell.back() > '"')) return cell;
  cell = absl::StripAsciiWhitespace(cell);
  cell = absl::StripPrefix(absl::StripSuffix(cell, kNoBreakSpace), kNoBreakSpace);
  const bool quoted = cell.size() >= 2 && cell.starts_with('"') && cell.ends_with('"');
  return quoted ? absl::StripAsciiWhitespace(cell.substr(1, cell.size() - 2)) : cell;
}

std::optional<Number> ParseNumber(std::string_view cell) {
  if (const auto value = ParseDouble(cell)) {
    return Number{*value, absl::StrContains(cell, '.') ? '.' : '\0'};
  }
  if (absl::EqualsIgnoreCase(cell, "true")) return Number{1, '\0'};
  if (absl::EqualsIgnoreCase(cell, "false")) return Number{0, '\0'};
  if (cell.size() > 400 || cell.ends_with(',') || cell.starts_with("+-")) return std::nullopt;
  std::string plain(absl::StripPrefix(cell, "+"));
  if (plain.starts_with(kMinusSign)) plain.replace(0, kMinusSign.size(), "-");
  const size_t mark_at = plain.find_first_of(".,");
  const char mark = mark_at == std::string::npos ? '\0' : std::exchange(plain[mark_at], '.');
  const auto value = ParseDouble(plain);
  return value ? std::optional(Number{*value, mark}) : std::nullopt;
}

bool IsMissing(std::string_view cell) {
  static const RE2 spellings(R"((?i)|na|#?n/a|-?nan|null|none|<na>|[-?.])", RE2::Latin1);
  return RE2::FullMatch(cell, spellings);
}

bool IsInteger(std::string_view cell) {
  static const RE2 digits(R"([-+]?\d+)", RE2::Latin1);
  return RE2::FullMatch(cell, digits);
}

bool ResemblesNumber(std::string_view cell) {
  if (ParseNumber(cell)) return true;
  if (cell.find_first_of(kDigits) == std::string_view::npos)
    return cell.starts_with('[') && IsVectorText(cell);
  // Where an unquoted vector was cut into cells, its ends must not pass for text.
  static const RE2 end_of_vector(
      R"((?:"?(?:array|tensor)?[\[({]+ *|")[-+]?\d*\.\d+(?:e[-+]?\d+)?,?|[-+]?\d*\.\d+(?:e[-+]?\d+)?[\])}]+"?)",
      RE2::Latin1);
  if (IsVectorText(cell) || RE2::FullMatch(cell, end_of_vector)) return true;
  const std::string bare = absl::StrReplaceAll(
      cell,
      {{kNoBreakSpace, ""}, {"\u202f", ""}, {kMinusSign, "-"}, {"\u20ac", ""}, {"\u00a3", ""}});
  if (bare.starts_with('[')) return bare.find_first_not_of("[ -+.") == bare.find_first_of(kDigits);
  if (bare.find_first_not_of("0123456789.,;|' \t+-()%$") != std::string::npos) return false;
  if (bare.find_first_of(",;| \t") != std::string::npos) return true;
  // Dates are text: 2024-01-31, 31.01.2024.
  const size_t point = bare.find('.');
  const size_t next_point = bare.find('.', point + 1);
  return std::ranges::count(bare, '-') < 2 &&
         (next_point == std::string::npos || next_point - point == 4);
}

ColumnKind KindOfCells(std::span<const std::string_view> cells) {
  Index present = 0;
  Index vectors = 0;
  Index numbers = 0;
  Index encoded = 0;
  for (const std::string_view cell : cells) {
    const bool plain = ParseNumber(cell).has_value();
    if (!plain && IsMissing(cell)) continue;
    ++present;
    vectors += !plain && IsVectorText(cell) ? 1 : 0;
    numbers += plain || ResemblesNumber(cell) ? 1 : 0;
    encoded += !plain && MayEncodeVector(cell) ? 1 : 0;
  }
  // Some text is all digits, such as a title or a hash.
  if (numbers * 10 > present)
    return vectors * 2 >= numbers ? ColumnKind::kTextVectors : ColumnKind::kNumbers;
  if (encoded * 2 > present) return ColumnKind::kUnreadable;
  return present > 0 ? ColumnKind::kText : ColumnKind::kEmpty;
}

}  // namespace varibatch::io
