#include "core/io/value_collector.h"

#include <re2/re2.h>

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "core/data/missing_values.h"
#include "core/data/unicode.h"
#include "core/io/text/cells.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

constexpr size_t kMostRemembered = size_t{1} << 16;

std::string ClassName(long double value, Index row) {
  if (std::isnan(value)) return "";
  if (value != std::floor(value) || value < -0x1p63L || value >= 0x1p63L) {
    Fail(Reason::kInvalidData, "the label of row ", row, " (counting from 0) is ",
         static_cast<double>(value), "; labels name classes, so give 64-bit whole numbers or text");
  }
  return absl::StrCat(static_cast<int64_t>(value));
}

// Whether some cell is a number and none is a word.
template <typename IsNumber>
bool AreNumbers(std::span<const std::string_view> cells, const IsNumber& is_number) {
  return std::ranges::all_of(cells,
                             [&](auto cell) { return is_number(cell) || IsMissing(cell); }) &&
         std::ranges::any_of(cells, is_number);
}

void RefuseGaps(const std::string& name, Index rows, absl::FunctionRef<bool(Index)> is_gap) {
  if (const std::string gaps = ListRows(rows, is_gap); !gaps.empty()) {
    Fail(Reason::kInvalidData, "the attribute ", Quoted(name), " of ", gaps,
         " is missing or infinite; give every row a finite number, or save the column as text");
  }
}

// The numbers that the cells spell, unless that would round an id or merge two.
Attribute AsNumbersIfExact(Attribute cells) {
  // As in "007": the zeros are part of an id.
  static const RE2 padded(R"(^[-+]?0\d)");
  Buffer<int64_t> integers(cells.value_count());
  Buffer<double> reals(cells.value_count());
  bool whole = true;
  bool exact = true;
  bool rounded = false;
  Index negative_zeros = 0;
  for (int32_t code = 0; code < cells.value_count(); ++code) {
    const std::string cell = cells.Spell(code);
    reals[code] = ParseNumber(cell).value_or(Number{NAN, '\0'}).value;
    exact &= !RE2::PartialMatch(cell, padded);
    if (IsInteger(cell)) {
      exact &= absl::SimpleAtoi(cell, &integers[code]);
      if (!exact) reals[code] = 0;
      rounded |= static_cast<long double>(integers[code]) != reals[code];
    } else if (std::isfinite(reals[code]) && absl::ascii_isalpha(cell.back())) {  // "true"
      integers[code] = static_cast<int64_t>(reals[code]);
    } else {
      whole = false;
      negative_zeros += reals[code] == 0 && std::signbit(reals[code]) ? 1 : 0;
    }
  }
  RefuseGaps(cells.name, cells.rows(),
             [&](Index i) { return !std::isfinite(reals[cells.codes[i]]); });
  if (!exact || (!whole && rounded)) return cells;
  Attribute numbers =
      whole ? Attribute::OfIntegers(cells.name, integers) : Attribute::OfReals(cells.name, reals);
  if (numbers.value_count() + negative_zeros < cells.value_count()) return cells;
  for (int32_t& code : cells.codes) code = numbers.codes[code];
  numbers.codes = std::move(cells.codes);
  numbers.Identify();
  return numbers;
}

template <typename T>
Buffer<T> Narrowed(GrowingBuffer<long double> numbers) {
  Buffer<T> narrow(numbers.size());
  std::ranges::copy(numbers.values(), narrow.data());
  return narrow;
}

}  // namespace

void ValueCollector::Require(Form form) {
  if (std::exchange(form_, form).value_or(form) == form) return;
  Fail(Reason::kInvalidData, "the attribute ", Quoted(name_),
       " has another type than in the shards before; save every shard alike");
}

void ValueCollector::AddNumber(long double value, bool integer_type) {
  if (name_.empty()) return AddText(ClassName(value, size()));
  Require(integer_type ? Form::kIntegers : Form::kReals);
  numbers_.Add(value);
}

void ValueCollector::AddText(std::string_view text) {
  only_cells_ &= text.empty();
  AddCell(text);
}

void ValueCollector::AddCell(std::string_view cell) {
  Require(Form::kTexts);
  Place(cell);
}

void ValueCollector::Place(std::string_view text) {
  if (const auto found = place_of_.find(text); found != place_of_.end()) {
    return places_.Add(found->second);
  }
  if (!IsUtf8(text)) {
    Fail(Reason::kInvalidData, name_.empty() ? "the label" : "the attribute " + Quoted(name_),
         " of row ", size(), " (counting from 0) is not UTF-8; save the file as UTF-8");
  }
  if (name_.empty() && text.size() > Labels::kLongestName) {
    Fail(Reason::kLimitExceeded, "the label of row ", size(), " (counting from 0), ", Quoted(text),
         ", is above the limit of ", Labels::kLongestName, " bytes; shorten the labels");
  }
  places_.Add(texts_.size());
  texts_.Add(Composed(text));
  if (place_of_.size() < kMostRemembered)
    place_of_.emplace(texts_.values().back(), texts_.size() - 1);
}

Attribute ValueCollector::ToAttribute() && {
  ValueCollector all = std::move(*this);
  if (const auto numbers = all.numbers_.values(); !numbers.empty()) {
    RefuseGaps(all.name_, all.size(), [&](Index row) { return !std::isfinite(numbers[row]); });
    if (all.form_ == Form::kReals) {
      return Attribute::OfReals(all.name_, Narrowed<double>(std::move(all.numbers_)));
    }
    if (std::ranges::max(numbers) < 0x1p63L) {
      return Attribute::OfIntegers(all.name_, Narrowed<int64_t>(std::move(all.numbers_)));
    }
    for (const long double huge : numbers) all.Place(absl::StrFormat("%.0f", huge));
  }
  Attribute texts = Attribute::OfTexts(all.name_, all.places_.values(), all.texts_.values());
  const auto is_number = [](std::string_view cell) { return ParseNumber(cell).has_value(); };
  if (!all.only_cells_ || !AreNumbers(all.texts_.values(), is_number)) return texts;
  return AsNumbersIfExact(std::move(texts));
}

Labels ValueCollector::ToLabels() && {
  const ValueCollector all = std::move(*this);
  const auto is_number = [](std::string_view cell) {
    return ParseNumber(cell) && !absl::ascii_isalpha(cell.back());
  };
  const bool numbers = all.only_cells_ && AreNumbers(all.texts_.values(), is_number);
  absl::flat_hash_map<std::string_view, int64_t> code_of;
  std::vector<std::string> names;
  Buffer<int64_t> codes(all.size());
  // Labels::From refuses too many classes, and the rest would only take memory.
  for (Index row = 0; row < all.size() && std::ssize(names) <= Labels::kMostClasses; ++row) {
    const std::string_view text = all.texts_.values()[all.places_.values()[row]];
    const auto [entry, added] = code_of.try_emplace(text, names.size());
    codes[row] = entry->second;
    if (!added) continue;
    if (int64_t whole = 0; numbers && absl::SimpleAtoi(text, &whole)) {
      names.push_back(absl::StrCat(whole));
    } else if (numbers) {
      names.push_back(ClassName(is_number(text) ? ParseNumber(text)->value : NAN, row));
    } else {
      names.emplace_back(text);
    }
  }
  return Labels::From(codes, names);
}

}  // namespace varibatch::io
