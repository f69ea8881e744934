#include "core/epochs/distinct/table_values.h"

namespace varibatch {

TableValues::TableValues(ValueSpace space, const RowLayout& layout, const EpochTable& table,
                         const DrawContext& context)
    : space_(space),
      size_(table.batch_size),
      cells_(size_ * std::ssize(space)),
      codes_(Buffer<int32_t>::Reserved(table.steps * cells_)) {
  // A cache line of places at a time, and in two passes, so that each pass's misses overlap.
  constexpr Index kPlacesAtOnce = 16;
  for (Index first = 0; first < size_; first += kPlacesAtOnce) {
    context.ThrowIfCancelled();
    for (Index step = 0; step < table.steps; ++step) {
      for (Index place = first; place < std::min(size_, first + kPlacesAtOnce); ++place) {
        codes_[step * cells_ + place] = layout.order[EpochTable::PositionOf(table.At(step, place))];
      }
    }
  }
  for (Index step = 0; step < table.steps; ++step) {
    // The first attribute's cells hold the rows, so they come last.
    int32_t* rows = &codes_[step * cells_];
    for (Index i = std::ssize(space) - 1; i >= 0; --i) {
      for (Index place = 0; place < size_; ++place)
        rows[i * size_ + place] = space[i]->codes[rows[place]];
    }
  }
  if (cells_ <= kLongestScan) return;
  heads_ = Buffer<int32_t>::Reserved(codes_.size());
  links_ = Buffer<int32_t>::Reserved(codes_.size());
  for (Index step = 0; step < table.steps; ++step) {
    for (Index cell = 0; cell < cells_; ++cell) Link(step, cell);
  }
}

void TableValues::Link(Index step, Index cell) {
  const Index slot = step * cells_ + cell;
  links_[slot] = std::exchange(heads_[HeadOf(step, codes_[slot])], cell + 1);
}

void TableValues::Set(Index step, Index cell, int32_t code) {
  const int32_t former = std::exchange(codes_[step * cells_ + cell], code);
  if (heads_.empty()) return;
  int32_t* link = &heads_[HeadOf(step, former)];
  while (*link != cell + 1) link = &links_[step * cells_ + *link - 1];
  *link = links_[step * cells_ + cell];
  Link(step, cell);
}

void TableValues::Put(Index step, Index place, Index row) {
  for (Index cell = place; cell < cells_; cell += size_)
    Set(step, cell, AttributeOf(cell).codes[row]);
}

void TableValues::Swap(Index step, Index place, Index other_step, Index other_place) {
  for (Index first = 0; first < cells_; first += size_) {
    const int32_t code = Of(step)[first + place];
    Set(step, first + place, Of(other_step)[first + other_place]);
    Set(other_step, first + other_place, code);
  }
}

Index TableValues::CountHolders(Index step, int32_t code) const {
  if (heads_.empty()) return std::ranges::count(Of(step), code);
  Index count = 0;
  ForEachHolder(step, code, [&](Index /*place*/) { ++count; });
  return count;
}

}  // namespace varibatch
