#include "core/data/attribute.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <vector>

#include "core/base/error.h"
#include "core/base/hash.h"

namespace varibatch {
namespace {

// Each encoder sets each row's code, and returns one row for each distinct value, in ascending
// order of value. The quick ones return none where they do not apply.

// For integers that lie close together, such as lengths and serial numbers.
Buffer<int32_t> EncodeByTable(std::span<const int64_t> values, Buffer<int32_t>& codes) {
  const auto [least, most] = std::ranges::minmax(values);
  const uint64_t range = static_cast<uint64_t>(most) - static_cast<uint64_t>(least);
  if (range > 2 * values.size()) return {};
  // By value: 1 if a row has it, and then its code.
  Buffer<int32_t> table(static_cast<Index>(range) + 1);
  for (const int64_t value : values) table[value - least] = 1;
  int32_t count = 0;
  for (int32_t& entry : table) count += std::exchange(entry, count);
  Buffer<int32_t> examples(count);
  for (int32_t row = 0; row < codes.size(); ++row) {
    codes[row] = table[values[row] - least];
    examples[codes[row]] = row;
  }
  return examples;
}

template <typename T>
Buffer<int32_t> EncodeFew(std::span<const T> values, Buffer<int32_t>& codes) {
  constexpr size_t kFew = 256;
  std::vector<T> seen;
  for (const T value : values) {
    const auto place = std::ranges::lower_bound(seen, value);
    if (place != seen.end() && *place == value) continue;
    if (seen.size() == kFew) return {};
    seen.insert(place, value);
  }
  Buffer<int32_t> examples(std::ssize(seen));
  for (int32_t row = 0; row < codes.size(); ++row) {
    codes[row] = static_cast<int32_t>(std::ranges::lower_bound(seen, values[row]) - seen.begin());
    examples[codes[row]] = row;
  }
  return examples;
}

template <typename T>
Buffer<int32_t> EncodeBySorting(std::span<const T> values, Buffer<int32_t>& codes) {
  struct Entry {
    T value;
    int32_t row;
  };
  Buffer<Entry> sorted(std::ssize(values));
  for (int32_t row = 0; row < sorted.size(); ++row) sorted[row] = {values[row], row};
  std::ranges::sort(sorted, {}, &Entry::value);
  int32_t count = 0;
  for (const Entry entry : sorted) {
    if (count == 0 || entry.value != sorted[count - 1].value) sorted[count++] = entry;
    codes[entry.row] = count - 1;
  }
  Buffer<int32_t> examples(count);
  std::ranges::transform(sorted.Slice(0, count), examples.data(), &Entry::row);
  return examples;
}

template <typename T>
Buffer<int32_t> Encode(std::span<const T> values, Buffer<int32_t>& codes) {
  if (std::ssize(values) > std::numeric_limits<int32_t>::max()) {
    Fail(Reason::kLimitExceeded, "an attribute has ", values.size(),
         " values, above the limit of 2147483647; split the dataset");
  }
  codes = Buffer<int32_t>(std::ssize(values));
  Buffer<int32_t> examples;
  if (values.empty()) return examples;
  if constexpr (std::is_integral_v<T>) examples = EncodeByTable(values, codes);
  if (examples.empty()) examples = EncodeFew(values, codes);
  if (examples.empty()) examples = EncodeBySorting(values, codes);
  return examples;
}

// Adding zero turns -0 into 0.
template <typename T>
Buffer<T> EncodeNumbers(std::span<const T> values, Buffer<int32_t>& codes) {
  const Buffer<int32_t> examples = Encode(values, codes);
  Buffer<T> distinct(examples.size());
  std::ranges::transform(examples, distinct.data(), [&](int32_t row) { return values[row] + T{}; });
  return distinct;
}

template <typename Texts>
void Join(const Texts& texts, Attribute& attribute) {
  attribute.text_ends = Buffer<Index>(std::ssize(texts));
  Index end = 0;
  for (Index i = 0; i < std::ssize(texts); ++i)
    attribute.text_ends[i] = end += std::ssize(texts[i]);
  attribute.text = Buffer<char>(end);
  char* next = attribute.text.data();
  for (const auto& text : texts) next = std::ranges::copy(text, next).out;
}

}  // namespace

Attribute Attribute::OfIntegers(std::string name, std::span<const int64_t> values) {
  Attribute attribute{std::move(name), AttributeType::kInteger};
  attribute.integers = EncodeNumbers(values, attribute.codes);
  attribute.Identify();
  return attribute;
}

Attribute Attribute::OfReals(std::string name, std::span<const double> values) {
  const auto bad = std::ranges::find_if(values, [](double x) { return !std::isfinite(x); });
  if (bad != values.end()) {
    Fail(Reason::kInvalidData, "the attribute '", name, "' is ", *bad, " in row ",
         bad - values.begin(), " (counting from 0); replace it with a finite number");
  }
  Attribute attribute{std::move(name), AttributeType::kReal};
  attribute.reals = EncodeNumbers(values, attribute.codes);
  attribute.Identify();
  return attribute;
}

Attribute Attribute::OfTexts(std::string name, std::span<const int64_t> places,
                             std::span<const std::string_view> texts) {
  Buffer<int32_t> ranks;
  const Buffer<int32_t> examples = Encode(texts, ranks);
  // By rank: 1 if a row has that text, and then its code.
  Buffer<int32_t> code_of(examples.size());
  for (const int64_t place : places) {
    if (place < 0 || place >= std::ssize(texts)) {
      Fail(Reason::kInvalidData, "the attribute '", name, "' has ", place,
           ", which is not a position among its ", texts.size(), " texts; number them from 0");
    }
    code_of[ranks[place]] = 1;
  }
  Buffer<std::string_view> used(examples.size());
  int32_t count = 0;
  for (Index rank = 0; rank < examples.size(); ++rank) {
    if (code_of[rank] == 0) continue;
    used[count] = texts[examples[rank]];
    if (used[count].size() > kLongestText) {
      Fail(Reason::kLimitExceeded, "the attribute '", name, "' has a text of ", used[count].size(),
           " bytes, above the limit of ", kLongestText, "; give a hash of each text in its place");
    }
    code_of[rank] = count++;
  }
  Attribute attribute{std::move(name), AttributeType::kText, Buffer<int32_t>(std::ssize(places))};
  std::ranges::transform(places, attribute.codes.data(),
                         [&](int64_t place) { return code_of[ranks[place]]; });
  Join(used.Slice(0, count), attribute);
  attribute.Identify();
  return attribute;
}

Attribute Attribute::OfLabels(std::string name, const Labels& labels) {
  Attribute attribute{std::move(name),
                      AttributeType::kText,
                      {nullptr, labels.classes.data(), labels.classes.size()}};
  Join(labels.names, attribute);
  // As in a content id, the classes' names do not count.
  attribute.id = HashValues<int32_t>(labels.classes);
  return attribute;
}

Attribute Attribute::OfRowNumbers(Index rows) {
  Attribute numbers{.name = "row", .codes = Buffer<int32_t>(rows), .integers = Iota(rows)};
  std::ranges::copy(numbers.integers, numbers.codes.data());
  return numbers;
}

void Attribute::Identify() {
  id = HashText(absl::StrCat(static_cast<int>(type), "/", HashValues<int32_t>(codes), "/",
                             HashValues<int64_t>(integers), "/", HashValues<double>(reals), "/",
                             HashValues<char>(text), "/", HashValues<Index>(text_ends)));
}

std::string Attribute::Spell(int32_t code) const {
  if (type == AttributeType::kInteger) return absl::StrCat(integers[code]);
  if (type == AttributeType::kReal) {
    // The fewest digits that tell it from every other number.
    std::array<char, 32> digits{};
    return {digits.data(), std::to_chars(digits.begin(), digits.end(), reals[code]).ptr};
  }
  return {text.data() + (code == 0 ? 0 : text_ends[code - 1]), text.data() + text_ends[code]};
}

std::string DescribeValue(const Attribute& attribute, int32_t code) {
  constexpr size_t kLongestShown = 200;
  return absl::StrCat("the value '", attribute.Spell(code).substr(0, kLongestShown), "' of '",
                      attribute.name, "'");
}

}  // namespace varibatch
