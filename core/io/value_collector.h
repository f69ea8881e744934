#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "core/data/attribute.h"
#include "core/data/growing.h"

namespace varibatch::io {

// Gathers the labels or an attribute, one row at a time. A missing value is NaN or an empty text.
class ValueCollector {
 public:
  // The labels have no name.
  explicit ValueCollector(std::string name) : name_(std::move(name)) {}
  ValueCollector() = default;

  // A long double holds every 64-bit integer and every double.
  void AddNumber(long double value, bool integer_type);
  void AddText(std::string_view text);
  // Text that may spell a number, which is decided once all rows are in.
  void AddCell(std::string_view cell);

  const std::string& name() const { return name_; }
  Index size() const { return numbers_.size() + places_.size(); }

  // Values that differ in the file stay different.
  Attribute ToAttribute() &&;
  // If all cells are numbers, then "1", "+1" and "1.0" are one class, and a fraction is refused.
  Labels ToLabels() &&;

 private:
  enum class Form : uint8_t { kIntegers, kReals, kTexts };

  void Require(Form form);
  void Place(std::string_view text);

  std::string name_;
  std::optional<Form> form_;
  GrowingBuffer<long double> numbers_;
  // Positions in texts_.
  GrowingBuffer<int64_t> places_;
  GrowingTexts texts_;
  // Of the first texts only, since it is not charged to the memory limit.
  absl::flat_hash_map<std::string_view, int64_t> place_of_;
  bool only_cells_ = true;
};

}  // namespace varibatch::io
