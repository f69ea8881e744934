#pragma once

#include <optional>
#include <string_view>

// What the cells of a text table say.
namespace varibatch::io {

struct Number {
  double value;
  // The decimal mark that it was written with: '.', ',' or 0 for none.
  char mark;
};

// Without the spaces around it, and without the quotes that a space kept from being parsed.
std::string_view Trimmed(std::string_view cell);

// A decimal number with either mark and no grouping of digits, "inf", or "true" or "false".
std::optional<Number> ParseNumber(std::string_view cell);

// Empty, or what programs write for no value: "NA", "nan", "null" and the like.
bool IsMissing(std::string_view cell);

// Digits and perhaps a sign.
bool IsInteger(std::string_view cell);

// A number, or what was meant as numbers but is dressed up: "1,234.5", "12%", "$3", "[1, 2]".
bool ResemblesNumber(std::string_view cell);

// Whether a number's mark could as well separate thousands, as in "1,234".
bool MayGroupThousands(std::string_view cell);

}  // namespace varibatch::io
