#include "core/io/attribute_collector.h"

#include <arrow/util/utf8.h>

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "core/io/text/cells.h"
#include "core/io/wording.h"

namespace varibatch::io {
namespace {

constexpr size_t kMostRemembered = size_t{1} << 16;

[[noreturn]] void FailAtValue(const std::string& name, Index row, std::string_view problem) {
  Fail(Reason::kInvalidData, "the attribute ", Quoted(name), " in row ", row, " (counting from 0) ",
       problem);
}

// As in "007": the zeros are part of an id.
bool IsPadded(std::string_view cell) {
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  return cell.size() > 1 && cell[0] == '0' && absl::ascii_isdigit(cell[1]);
}

// Whether some cell is a number and none is a word. Refuses a gap among numbers.
bool HoldsNumbers(const Attribute& cells) {
  bool has_number = false;
  std::vector<int32_t> gaps;
  for (int32_t code = 0; code < cells.value_count(); ++code) {
    const std::string cell = cells.Spell(code);
    const std::optional<Number> number = ParseNumber(cell);
    if (!number && !IsMissing(cell)) return false;
    if (number && (std::isfinite(number->value) || IsInteger(cell))) {
      has_number = true;
    } else {
      gaps.push_back(code);
    }
  }
  if (!has_number || gaps.empty()) return has_number;
  const int32_t* gap = std::ranges::find_if(
      cells.codes, [&](int32_t code) { return std::ranges::binary_search(gaps, code); });
  FailAtValue(cells.name, gap - cells.codes.begin(),
              "is " + Quoted(cells.Spell(*gap)) + "; give every row a finite number");
}

// The numbers that the distinct cells spell, unless that would round an id or merge two.
std::optional<Attribute> DistinctNumbers(const Attribute& cells) {
  Buffer<int64_t> integers(cells.value_count());
  Buffer<double> reals(cells.value_count());
  bool whole = true;
  bool rounded = false;
  Index negative_zeros = 0;
  for (int32_t code = 0; code < cells.value_count(); ++code) {
    const std::string cell = cells.Spell(code);
    if (IsPadded(cell)) return std::nullopt;
    reals[code] = ParseNumber(cell).value_or(Number{}).value;
    if (IsInteger(cell)) {
      if (!absl::SimpleAtoi(cell, &integers[code])) return std::nullopt;
      rounded |= static_cast<long double>(integers[code]) != reals[code];
    } else if (absl::ascii_isalpha(cell.back())) {  // "true" or "false"
      integers[code] = static_cast<int64_t>(reals[code]);
    } else {
      whole = false;
      negative_zeros += reals[code] == 0 && std::signbit(reals[code]) ? 1 : 0;
    }
  }
  if (!whole && rounded) return std::nullopt;
  Attribute numbers =
      whole ? Attribute::OfIntegers(cells.name, integers) : Attribute::OfReals(cells.name, reals);
  if (numbers.value_count() + negative_zeros < cells.value_count()) return std::nullopt;
  return numbers;
}

Attribute AsNumbersIfAllAre(Attribute cells) {
  std::optional<Attribute> numbers = HoldsNumbers(cells) ? DistinctNumbers(cells) : std::nullopt;
  if (!numbers) return cells;
  for (int32_t& code : cells.codes) code = numbers->codes[code];
  numbers->codes = std::move(cells.codes);
  numbers->Identify();
  return std::move(*numbers);
}

}  // namespace

void AttributeCollector::Require(Form form) {
  if (form_.value_or(form) != form || (has_huge_ && has_negative_)) {
    Fail(Reason::kInvalidData, "the attribute ", Quoted(name_),
         " has another type than in the shards before; save every shard alike");
  }
  form_ = form;
}

void AttributeCollector::FailMissing() const {
  FailAtValue(name_, size(), "is missing; give every row a value");
}

void AttributeCollector::AddInteger(long double value) {
  has_negative_ |= value < 0;
  has_huge_ |= value >= 0x1p63L;
  Require(Form::kIntegers);
  integers_.Add(static_cast<int64_t>(value >= 0x1p63L ? value - 0x1p64L : value));
}

void AttributeCollector::AddReal(double value) {
  Require(Form::kReals);
  if (!std::isfinite(value)) {
    FailAtValue(name_, size(), absl::StrCat("is ", value, "; give every row a finite number"));
  }
  reals_.Add(value);
}

void AttributeCollector::Place(std::string_view text) {
  if (const auto found = place_of_.find(text); found != place_of_.end()) {
    integers_.Add(found->second);
    return;
  }
  arrow::util::InitializeUTF8();
  if (!arrow::util::ValidateUTF8(text)) {
    FailAtValue(name_, size(), "is not UTF-8; save the file in that encoding");
  }
  const Index place = texts_.size();
  texts_.Add(text);
  integers_.Add(place);
  if (place_of_.size() < kMostRemembered) place_of_.emplace(texts_.values().back(), place);
}

void AttributeCollector::AddText(std::string_view text) {
  Require(Form::kTexts);
  Place(text);
}

void AttributeCollector::AddCell(std::string_view cell) {
  Require(Form::kCells);
  if (cell.empty()) FailMissing();
  Place(cell);
}

void AttributeCollector::Add(const AttributeCollector& shard) {
  if (!shard.form_) return;
  has_negative_ |= shard.has_negative_;
  has_huge_ |= shard.has_huge_;
  Require(*shard.form_);
  for (const double value : shard.reals_.values()) reals_.Add(value);
  for (const int64_t value : shard.integers_.values()) {
    if (form_ == Form::kIntegers) {
      integers_.Add(value);
    } else {
      Place(shard.texts_.values()[value]);
    }
  }
}

Attribute AttributeCollector::Finish() && {
  AttributeCollector all = std::move(*this);
  if (all.form_ == Form::kReals) return Attribute::OfReals(all.name_, all.reals_.values());
  if (all.has_huge_) {
    const GrowingBuffer<int64_t> bits = std::exchange(all.integers_, {});
    for (const int64_t each : bits.values()) all.Place(absl::StrCat(static_cast<uint64_t>(each)));
  } else if (all.form_ == Form::kIntegers) {
    return Attribute::OfIntegers(all.name_, all.integers_.values());
  }
  Attribute texts = Attribute::OfTexts(all.name_, all.integers_.values(), all.texts_.values());
  return all.form_ == Form::kCells ? AsNumbersIfAllAre(std::move(texts)) : std::move(texts);
}

}  // namespace varibatch::io
