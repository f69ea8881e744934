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
  Deck(Index steps, Random random) : cards_(steps), places_(steps), random_(random) {
    std::iota(cards_.begin(), cards_.end(), 0);
  }

  // Begins again with a short stratum, numbered -1, that has only `steps`.
  void Restart(std::span<const int32_t> steps, bool whole_stratums_follow) {
    next_ = std::ssize(cards_) - std::ssize(steps);
    stratum_ = -1;
    if (!whole_stratums_follow) {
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
  std::vector<int32_t> places_;
  Random random_;
  Index next_ = 0;
  Index stratum_ = 0;
};

// Calls visit(position) for those from `first` to `last`, which are whole buckets.
template <typename Visit>
void ForEachPosition(const RowLayout& layout, Index first, Index last, const Random& random,
                     const DrawContext& context, const Visit& visit) {
  std::array<Index, 4096> offsets;
  for (Index bucket = layout.BucketAt(first); layout.bucket_starts[bucket] < last; ++bucket) {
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
    : steps(schedule.steps_per_epoch()),
      batch_size(schedule.batch_size()),
      entries(Buffer<uint32_t>::Reserved(steps * batch_size)) {
  struct Quota {
    Index first;
    Index last;
    Index slots;
    Index first_stratum;
  };
  std::vector<Quota> quotas;
  for (Index quota = 0; quota < layout.quota_count(); ++quota) {
    const Index first = layout.SubgroupsOf(quota).front().first;
    const Index last = layout.SubgroupsOf(quota).back().last;
    const Index slots = std::reduce(counts.begin() + first, counts.begin() + last, Index{0});
    quotas.push_back({first, last, slots, whole_strata});
    whole_strata += slots / steps;
  }
  // Quotas whose short strata share a place never meet in a batch, so that changes each epoch.
  random.Shuffle<Quota>(quotas);
  Deck short_strata(steps, random.Fork(0));
  Deck strata(steps, random.Fork(1));
  std::vector<int32_t> short_steps;
  std::vector<Index> short_place(steps);
  for (const Quota& quota : quotas) {
    short_steps.clear();
    short_strata.Deal(quota.slots % steps, [&](int32_t step, Index stratum) {
      short_steps.push_back(step);
      short_place[step] = whole_strata + stratum;
    });
    strata.Restart(short_steps, quota.slots >= steps);
    ForEachPosition(layout, quota.first, quota.last, random.Fork(2), context, [&](Index position) {
      strata.Deal(counts[position], [&](Index step, Index stratum) {
        At(step, stratum < 0 ? short_place[step] : quota.first_stratum + stratum) =
            static_cast<uint32_t>(position);
      });
    });
  }
}

}  // namespace varibatch
