#include "core/epochs/deal/epoch_table.h"

#include <array>
#include <numeric>
#include <vector>

#include "core/simd/permutation.h"

namespace varibatch {
namespace {

// Deals the steps in a random order, one stratum after another.
class Deck {
 public:
  Deck(Index steps, Random random) : cards_(steps), random_(random) {
    std::iota(cards_.begin(), cards_.end(), 0);
  }

  // Calls give(step, stratum) for `count` different steps.
  template <typename Give>
  void Deal(Index count, const Give& give) {
    Index end = std::ssize(cards_);
    for (Index dealt = 0; dealt < count; ++dealt, ++next_) {
      if (next_ == std::ssize(cards_)) {
        // The steps just dealt lie last, and so are left out of the new stratum's first.
        end -= dealt;
        next_ = 0;
        ++stratum_;
      }
      std::swap(cards_[next_], cards_[next_ + random_.Below(end - next_)]);
      give(cards_[next_], stratum_);
    }
  }

 private:
  std::vector<int32_t> cards_;
  Random random_;
  Index next_ = 0;
  Index stratum_ = 0;
};

template <typename Visit>
void ForEachPosition(const RowLayout& layout, const Random& random, const DrawContext& context,
                     const Visit& visit) {
  std::array<Index, 4096> offsets;
  for (Index bucket = 0; bucket + 1 < layout.bucket_starts.size(); ++bucket) {
    const Index start = layout.bucket_starts[bucket];
    const Index size = layout.bucket_starts[bucket + 1] - start;
    const Permutation shuffle(size, random.Fork(bucket));
    for (Index done = 0; done < size; done += std::ssize(offsets)) {
      context.ThrowIfCancelled();
      const auto some = std::span(offsets).first(std::min(size - done, std::ssize(offsets)));
      if (layout.shuffled) {
        shuffle.Fill(done, some);
      } else {
        std::iota(some.begin(), some.end(), done);
      }
      for (const Index offset : some) visit(start + offset);
    }
  }
}

}  // namespace

EpochTable::EpochTable(const RowLayout& layout, const Schedule& schedule,
                       std::span<const int32_t> counts, Random random, const DrawContext& context)
    : EpochTable(schedule.steps_per_epoch(), schedule.batch_size()) {
  Deck strata(steps, random.Fork(1));
  ForEachPosition(layout, random.Fork(2), context, [&](Index position) {
    strata.Deal(counts[position], [&](Index step, Index stratum) {
      At(step, stratum) = static_cast<uint32_t>(position);
    });
  });
}

Index EpochTable::Read(Index step, bool filled_last, std::span<Index> slots) const {
  auto own = slots.begin();
  auto filled = slots.end();
  Index count = 0;
  for (Index place = 0; place < batch_size; ++place) {
    const bool is_filled = (At(step, place) & kFilled) != 0;
    *(is_filled && filled_last ? --filled : own++) = SlotAt(step, place);
    count += is_filled ? 1 : 0;
  }
  return count;
}

}  // namespace varibatch
