#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/data/attribute.h"
#include "core/data/growing.h"

namespace varibatch::server {

struct AttributeHeader {
  std::string name;
  AttributeType type;
};

// Puts one attribute's chunks together.
class AttributeUpload {
 public:
  AttributeUpload(AttributeHeader header, Index rows);

  void AddIntegers(std::span<const int64_t> values);
  void AddReals(std::span<const double> values);
  void AddText(std::string_view text);

  // Gives back the memory of the chunks.
  Attribute Finish() &&;

 private:
  void RequireField(bool fits_type, std::string_view field) const;
  template <typename T>
  void Append(std::span<const T> values, Buffer<T>& room);

  AttributeHeader header_;
  Index rows_;
  Index filled_ = 0;
  Buffer<int64_t> integers_;
  Buffer<double> reals_;
  GrowingTexts texts_;
};

}  // namespace varibatch::server
