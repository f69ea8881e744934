#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/base/buffer.h"
#include "core/data/labels.h"

namespace varibatch {

// The numbers are in content ids.
enum class AttributeType : uint8_t { kInteger = 0, kReal = 1, kText = 2 };

// A named column beside the features, as its distinct values and each row's place among them.
// Equal columns are equal in every member, however they arrived. Immutable.
struct Attribute {
  static constexpr size_t kLongestText = size_t{1} << 20;

  static Attribute OfIntegers(std::string name, std::span<const int64_t> values);
  // Refuses values that are not finite.
  static Attribute OfReals(std::string name, std::span<const double> values);
  // Row i has texts[places[i]]. The texts may repeat, and some may be unused.
  static Attribute OfTexts(std::string name, std::span<const int64_t> places,
                           std::span<const std::string_view> texts);
  // A text attribute whose codes are the classes. It refers to their memory.
  static Attribute OfLabels(std::string name, const Labels& labels);
  // Each row's own number.
  static Attribute OfRowNumbers(Index rows);
  // Computes `id` from the other members.
  void Identify();

  Index rows() const { return codes.size(); }
  Index value_count() const { return integers.size() + reals.size() + text_ends.size(); }
  // Of a number only.
  double Number(int32_t code) const {
    return type == AttributeType::kReal ? reals[code] : static_cast<double>(integers[code]);
  }
  // A text as it is, and a number in decimals.
  std::string Spell(int32_t code) const;

  std::string name;
  AttributeType type = AttributeType::kInteger;
  // By row: the place of its value.
  Buffer<int32_t> codes{};
  // The values of the type in use, in ascending order. Texts are joined, in the order of their
  // bytes.
  Buffer<int64_t> integers{};
  Buffer<double> reals{};
  Buffer<char> text{};
  Buffer<Index> text_ends{};
  // A hash of all but the name.
  std::string id{};
  // Its codes stand for the same values as those of the other attributes that have this set. See
  // SharedValues, whose values are in no order.
  bool shares_values = false;
};

// Whether equal codes of the two mean equal values.
inline bool AreRivals(const Attribute& a, const Attribute& b) {
  return &a == &b || (a.shares_values && b.shares_values);
}

// For a message: the value 'Why?' of 'question'.
std::string DescribeValue(const Attribute& attribute, int32_t code);

}  // namespace varibatch
