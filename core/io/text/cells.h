#pragma once

#include <charconv>
#include <cmath>
#include <optional>
#include <span>
#include <string_view>

#include "core/io/columns.h"

// What the cells of a text table say.
namespace varibatch::io {

// What a column holds is told from this much of a file.
constexpr size_t kSampleRows = 1000;
constexpr size_t kSampleBytes = size_t{1} << 20;

struct Number {
  double value;
  // The decimal mark that it was written with: '.', ',' or 0 for none.
  char mark;
};

// Without the spaces around it, and without the quotes that a space kept from being parsed.
std::string_view Trimmed(std::string_view cell);

// A number as C writes it, which float32 can hold. Inline, for the loops over all cells.
inline bool ParsePlainFloat(std::string_view cell, float& out) {
  double value = 0;
  const auto [end, error] = std::from_chars(cell.begin(), cell.end(), value);
  out = static_cast<float>(value);
  return end == cell.end() && error == std::errc() && std::isfinite(out);
}

// A decimal number with either mark and no grouping of digits, "inf", or "true" or "false".
std::optional<Number> ParseNumber(std::string_view cell);

// Empty, or what programs write for no value: "NA", "nan", "null" and the like.
bool IsMissing(std::string_view cell);

// Digits and perhaps a sign.
bool IsInteger(std::string_view cell);

// A number, or what was meant as numbers but is dressed up: "1,234.5", "12%", "$3", "[1, 2]".
bool ResemblesNumber(std::string_view cell);

// Numbers with some text among them are kNumbers, so that the text is reported and not the column
// lost. The same goes for vectors.
ColumnKind KindOfCells(std::span<const std::string_view> cells);

}  // namespace varibatch::io
