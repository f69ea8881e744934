#include "core/epochs/distinct/repeat_guard.h"

#include <bit>

#include "core/base/random.h"
#include "core/plan/distinct.h"

namespace varibatch {
namespace {

using Key = std::pair<Index, Index>;

}  // namespace

// Rows that differ in a distinct attribute are different rows.
template <typename Visit>
void RepeatGuard::ForEachValue(Index row, const Visit& visit) const {
  if (distinct_.empty()) visit(row);
  for (Index i = 0; i < std::ssize(distinct_); ++i) visit(ValueKey(distinct_, i, row));
}

template <typename Visit>
void RepeatGuard::ForEachHeld(Index slot, Index row, const Visit& visit) const {
  ForEachValue(row, [&](Index value) {
    if (may_repeat_[BitOf(value)]) visit(Key(value, slot / batch_size_));
  });
}

size_t RepeatGuard::BitOf(Index value) const { return Mix(value) & (may_repeat_.size() - 1); }

RepeatGuard::RepeatGuard(std::span<const Attribute* const> distinct, Batches& batches)
    : distinct_(distinct),
      rows_(batches.indices),
      batch_size_(batches.batch_size),
      may_repeat_(std::bit_ceil(16 * rows_.size() * std::max<size_t>(1, distinct.size()))) {
  std::vector<bool> seen(may_repeat_.size());
  for (const Index row : rows_) {
    ForEachValue(row, [&](Index value) {
      const size_t bit = BitOf(value);
      if (seen[bit]) may_repeat_[bit] = true;
      seen[bit] = true;
    });
  }
  for (Index slot = 0; slot < std::ssize(rows_); ++slot) {
    ForEachHeld(slot, rows_[slot], [&](Key key) { held_.insert(key); });
  }
}

bool RepeatGuard::Swap(std::span<const Index> first, std::span<const Index> second) {
  bool repeats = false;
  const auto check = [&](Key key) { repeats |= held_.contains(key); };
  for (size_t i = 0; i < first.size(); ++i) {
    ForEachHeld(first[i], rows_[second[i]], check);
    ForEachHeld(second[i], rows_[first[i]], check);
  }
  if (repeats) return false;
  for (size_t i = 0; i < first.size(); ++i) {
    for (const auto& [from, to] :
         {std::pair(first[i], second[i]), std::pair(second[i], first[i])}) {
      ForEachHeld(from, rows_[from], [&](Key key) { held_.erase(key); });
      ForEachHeld(to, rows_[from], [&](Key key) { held_.insert(key); });
    }
    std::swap(rows_[first[i]], rows_[second[i]]);
  }
  return true;
}

}  // namespace varibatch
