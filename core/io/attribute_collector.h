#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "core/data/attribute.h"
#include "core/data/growing.h"

namespace varibatch::io {

// Gathers an attribute, one row at a time. Values that differ in the file stay different.
class AttributeCollector {
 public:
  explicit AttributeCollector(std::string name) : name_(std::move(name)) {}

  // From 2^63 on, they make the attribute text.
  void AddInteger(long double value);
  void AddReal(double value);
  void AddText(std::string_view text);
  // Text that may spell a number. The attribute's type is decided once all rows are in.
  void AddCell(std::string_view cell);
  // The rows of the next shard.
  void Add(const AttributeCollector& shard);

  // Refuses the next row.
  [[noreturn]] void FailMissing() const;

  const std::string& name() const { return name_; }
  Index size() const { return integers_.size() + reals_.size(); }

  Attribute Finish() &&;

 private:
  enum class Form : uint8_t { kIntegers, kReals, kTexts, kCells };

  void Require(Form form);
  void Place(std::string_view text);

  std::string name_;
  std::optional<Form> form_;
  // For text, positions in texts_.
  GrowingBuffer<int64_t> integers_;
  GrowingBuffer<double> reals_;
  GrowingTexts texts_;
  // Of the first texts only, since it is not charged to the memory limit.
  absl::flat_hash_map<std::string_view, int64_t> place_of_;
  bool has_negative_ = false;
  // Then integers_ holds the bits of unsigned numbers.
  bool has_huge_ = false;
};

}  // namespace varibatch::io
