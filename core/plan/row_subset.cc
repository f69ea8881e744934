#include "core/plan/row_subset.h"

#include <bit>

#include "core/base/error.h"
#include "core/base/hash.h"

namespace varibatch {

RowSubset::RowSubset(std::string_view option, std::span<const Index> indices, Index rows)
    : bits_(CeilDiv(rows, 8)), size_(std::ssize(indices)) {
  for (const Index row : indices) {
    if (row < 0 || row >= rows) {
      Fail(Reason::kInvalidRequest, option, " lists row ", row, ", which is out of range; the ",
           "dataset's rows are 0 to ", rows - 1);
    }
    if (Has(row)) Fail(Reason::kInvalidRequest, option, " lists row ", row, " twice; list it once");
    bits_[row >> 3] |= 1 << (row & 7);
  }
}

RowSubset::RowSubset(const RowSubsetSpec& spec, Index rows)
    : RowSubset("rows", spec.indices, rows) {
  if (!spec.mask.empty() || spec.mask_rows != 0) TakeMask(spec, rows);
  if (size_ == 0) {
    Fail(Reason::kInvalidRequest, "rows is empty; give some rows, or leave it out for all");
  }
}

void RowSubset::TakeMask(const RowSubsetSpec& spec, Index rows) {
  if (size_ > 0) Fail(Reason::kInvalidRequest, "rows has both indices and a mask; give one");
  if (spec.mask_rows != rows) {
    Fail(Reason::kInvalidRequest, "rows is a mask of ", spec.mask_rows,
         " values and the dataset has ", rows, " rows; give one value for each row");
  }
  if (std::ssize(spec.mask) != bits_.size() ||
      (static_cast<uint8_t>(spec.mask.back()) >> ((rows - 1) % 8 + 1)) != 0) {
    Fail(Reason::kInvalidRequest, "the mask of rows must be ", bits_.size(),
         " bytes long, with no bit set past the last row");
  }
  std::ranges::copy(spec.mask, bits_.data());
  for (const uint8_t byte : bits_) size_ += std::popcount(byte);
}

std::string RowSubset::Id() const { return HashValues<uint8_t>(bits_); }

}  // namespace varibatch
