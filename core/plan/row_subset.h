#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/buffer.h"

namespace varibatch {

// The RowSubset message, which defines each field.
struct RowSubsetSpec {
  std::vector<Index> indices;
  std::string mask;
  Index mask_rows = 0;
};

// Some of a dataset's rows, as a bit for each.
class RowSubset {
 public:
  // Refuses a subset that is empty or not of a dataset of `rows` rows.
  RowSubset(const RowSubsetSpec& spec, Index rows);
  // Refuses a row that is out of range or listed twice, naming `option`.
  RowSubset(std::string_view option, std::span<const Index> indices, Index rows);

  bool Has(Index row) const { return (bits_[row >> 3] >> (row & 7) & 1) != 0; }
  Index size() const { return size_; }
  // Equal for equal rows, however they were given.
  std::string Id() const;

 private:
  void TakeMask(const RowSubsetSpec& spec, Index rows);

  Buffer<uint8_t> bits_;
  Index size_ = 0;
};

}  // namespace varibatch
