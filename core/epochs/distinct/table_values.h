#pragma once

#include <span>

#include "core/epochs/deal/epoch_table.h"

namespace varibatch {

// The values of one space in a table, and which places of a step have a value. A step has a cell
// for each attribute and place: its attribute's number times k, plus the place.
class TableValues {
 public:
  // How many arrays it has for each attribute that are as large as the table.
  static Index Arrays(Index cells) { return cells > kLongestScan ? 3 : 1; }

  TableValues(ValueSpace space, const RowLayout& layout, const EpochTable& table,
              const DrawContext& context);

  Index cells() const { return cells_; }
  const Attribute& AttributeOf(Index cell) const { return *space_[cell / size_]; }
  std::span<const int32_t> Of(Index step) const {
    return codes_.Slice(step * cells_, (step + 1) * cells_);
  }
  void Put(Index step, Index place, Index row);
  void Swap(Index step, Index place, Index other_step, Index other_place);

  // Calls visit(place), in no order.
  template <typename Visit>
  void ForEachHolder(Index step, int32_t code, const Visit& visit) const {
    const std::span<const int32_t> codes = Of(step);
    if (heads_.empty()) {
      for (Index cell = 0; cell < cells_; ++cell) {
        if (codes[cell] == code) visit(cell % size_);
      }
      return;
    }
    for (Index link = heads_[HeadOf(step, code)]; link > 0;
         link = links_[step * cells_ + link - 1]) {
      if (codes[link - 1] == code) visit((link - 1) % size_);
    }
  }
  Index CountHolders(Index step, int32_t code) const;

 private:
  static constexpr Index kLongestScan = 256;

  Index HeadOf(Index step, int32_t code) const {
    return step * cells_ + ScaleBits(code * 0x9e3779b97f4a7c15, cells_);
  }
  void Link(Index step, Index cell);
  void Set(Index step, Index cell, int32_t code);

  ValueSpace space_;
  Index size_;
  Index cells_;
  // Batch after batch.
  Buffer<int32_t> codes_;
  // For large batches, each step has a hash table of chains. A link is a cell plus 1, or 0.
  Buffer<int32_t> heads_;
  Buffer<int32_t> links_;
};

}  // namespace varibatch
