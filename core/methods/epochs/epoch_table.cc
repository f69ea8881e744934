#include "core/methods/epochs/epoch_table.h"

#include <array>
#include <numeric>
#include <vector>

#include "core/simd/permutation.h"

namespace varibatch {
namespace {

// Deals the steps in a random order, one lane after another.
class Deck {
 public:
  Deck(Index steps, Random random) : cards_(steps), places_(steps), random_(random) {
    std::iota(cards_.begin(), cards_.end(), 0);
  }

  // Begins again with a short lane, numbered -1, that has only `steps`.
  void Restart(std::span<const int32_t> steps, bool whole_lanes_follow) {
    next_ = std::ssize(cards_) - std::ssize(steps);
    lane_ = -1;
    if (!whole_lanes_follow) {
      std::ranges::copy(steps, cards_.begin() + next_);
      return;
    }
    std::iota(cards_.begin(), cards_.end(), 0);
    std::iota(places_.begin(), places_.end(), 0);
    for (Index place = next_; const int32_t step : steps) {
      places_[cards_[place]] = places_[step];
      std::swap(cards_[place++], cards_[places_[step]]);
    }
  }

  // Calls give(step, lane) for `count` different steps.
  template <typename Give>
  void Deal(Index count, const Give& give) {
    Index end = std::ssize(cards_);
    for (Index dealt = 0; dealt < count; ++dealt, ++next_) {
      if (next_ == std::ssize(cards_)) {
        // The steps just dealt lie last, and so are left out of the new lane's first.
        end -= dealt;
        next_ = 0;
        ++lane_;
      }
      std::swap(cards_[next_], cards_[next_ + random_.Below(end - next_)]);
      give(cards_[next_], lane_);
    }
  }

 private:
  std::vector<int32_t> cards_;
  std::vector<int32_t> places_;
  Random random_;
  Index next_ = 0;
  Index lane_ = 0;
};

// Calls visit(position) for those from `first` to `last`, which are whole blocks.
template <typename Visit>
void ForEachPosition(const Line& line, Index first, Index last, const Random& random,
                     const DrawContext& context, const Visit& visit) {
  std::array<Index, 4096> offsets;
  for (Index block = line.BlockAt(first); line.block_starts[block] < last; ++block) {
    const Index start = line.block_starts[block];
    const Index size = line.block_starts[block + 1] - start;
    const Permutation shuffle(size, random.Fork(block));
    for (Index done = 0; done < size; done += std::ssize(offsets)) {
      context.ThrowIfCancelled();
      const auto some = std::span(offsets).first(std::min(size - done, std::ssize(offsets)));
      if (line.shuffled) {
        shuffle.Fill(done, some);
      } else {
        std::iota(some.begin(), some.end(), done);
      }
      for (const Index offset : some) visit(start + offset);
    }
  }
}

}  // namespace

EpochTable::EpochTable(const Line& line, const Schedule& schedule, std::span<const int32_t> counts,
                       Random random, const DrawContext& context)
    : steps(schedule.steps_per_epoch()),
      batch_size(schedule.batch_size()),
      entries(Buffer<uint32_t>::Reserved(steps * batch_size)) {
  struct Band {
    Index first;
    Index last;
    Index slots;
    Index first_lane;
  };
  std::vector<Band> bands;
  for (Index band = 0; band < line.band_count(); ++band) {
    const Index first = line.CellsOf(band).front().first;
    const Index last = line.CellsOf(band).back().last;
    const Index slots = std::reduce(counts.begin() + first, counts.begin() + last, Index{0});
    bands.push_back({first, last, slots, whole_lanes});
    whole_lanes += slots / steps;
  }
  // Bands whose short lanes share a place never meet in a batch, so that changes each epoch.
  random.Shuffle<Band>(bands);
  Deck short_lanes(steps, random.Fork(0));
  Deck lanes(steps, random.Fork(1));
  std::vector<int32_t> short_steps;
  std::vector<Index> short_place(steps);
  for (const Band& band : bands) {
    short_steps.clear();
    short_lanes.Deal(band.slots % steps, [&](int32_t step, Index lane) {
      short_steps.push_back(step);
      short_place[step] = whole_lanes + lane;
    });
    lanes.Restart(short_steps, band.slots >= steps);
    ForEachPosition(line, band.first, band.last, random.Fork(2), context, [&](Index position) {
      lanes.Deal(counts[position], [&](Index step, Index lane) {
        At(step, lane < 0 ? short_place[step] : band.first_lane + lane) =
            static_cast<uint32_t>(position);
      });
    });
  }
}

}  // namespace varibatch
