#include "core/epochs/distinct/separate_values.h"

#include <bit>
#include <numeric>

#include "core/base/error.h"
#include "core/epochs/distinct/batch_pair.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

// Finds repeats in short lists of codes, without clearing its table between them.
class RepeatFinder {
 public:
  explicit RepeatFinder(Index size) : seen_(std::bit_ceil<size_t>(4 * size)) {}

  // The places whose code is also at an earlier one.
  const std::vector<Index>& In(std::span<const int32_t> codes) {
    repeats_.clear();
    ++list_;
    for (Index place = 0; place < std::ssize(codes); ++place) {
      size_t at = (codes[place] * 0x9e3779b97f4a7c15) >> 32 & (seen_.size() - 1);
      while (seen_[at].list == list_ && seen_[at].code != codes[place])
        at = (at + 1) & (seen_.size() - 1);
      if (seen_[at].list == list_) repeats_.push_back(place);
      seen_[at] = {list_, codes[place]};
    }
    return repeats_;
  }

 private:
  struct Seen {
    Index list;
    int32_t code;
  };

  std::vector<Seen> seen_;
  Index list_ = 0;
  std::vector<Index> repeats_;
};

class Separator {
 public:
  Separator(const RowLayout& layout, const DistinctAttributes& distinct, Random random,
            const DrawContext& context, EpochTable& table)
      : layout_(layout),
        attributes_(distinct),
        random_(random),
        context_(context),
        table_(table),
        size_(table.batch_size),
        steps_(table.steps),
        finder_(size_) {
    for (const Attribute* attribute : attributes_) codes_.push_back(GatherCodes(*attribute));
  }

  void Run() {
    // A trade that fails may succeed once the other batches have fewer repeats.
    std::vector<Index> steps(steps_);
    std::iota(steps.begin(), steps.end(), 0);
    for (Index before = -1; before != trades_ && !steps.empty();) {
      before = trades_;
      for (const Index step : steps) ForEachRepeat(step, &Separator::TradeAway);
      steps = std::exchange(unsettled_, {});
      std::ranges::sort(steps);
      steps.erase(std::ranges::unique(steps).begin(), steps.end());
    }
    for (const Index step : steps) ForEachRepeat(step, &Separator::Replace);
  }

 private:
  Buffer<int32_t> GatherCodes(const Attribute& attribute) const {
    // A cache line of places at a time, and in two passes, so that each pass's misses overlap.
    constexpr Index kPlacesAtOnce = 16;
    auto codes = Buffer<int32_t>::Reserved(steps_ * size_);
    for (Index first = 0; first < size_; first += kPlacesAtOnce) {
      context_.ThrowIfCancelled();
      for (Index step = 0; step < steps_; ++step) {
        for (Index place = first; place < std::min(size_, first + kPlacesAtOnce); ++place) {
          codes[step * size_ + place] = layout_.order[PositionAt(step, place)];
        }
      }
    }
    for (int32_t& code : codes) code = attribute.codes[code];
    return codes;
  }

  std::span<int32_t> CodesOf(Index attribute, Index step) {
    return std::span(codes_[attribute]).subspan(step * size_, size_);
  }
  Index PositionAt(Index step, Index place) const {
    return EpochTable::PositionOf(table_.At(step, place));
  }

  void ForEachRepeat(Index step, void (Separator::*mend)(Index, Index, Index)) {
    for (Index attribute = 0; attribute < std::ssize(codes_); ++attribute) {
      context_.ThrowIfCancelled();
      const std::span<const int32_t> codes = CodesOf(attribute, step);
      for (const Index place : finder_.In(codes)) {
        // Mending the places before may have mended this one.
        if (std::ranges::count(codes, codes[place]) > 1) (this->*mend)(attribute, step, place);
      }
    }
  }

  void TradeAway(Index attribute, Index step, Index place) {
    // Trades within strata are tried first. Hopeless cases get few tries.
    constexpr int kTriesInStrata = 4;
    const int most_tries = failures_ > trades_ + 1000 ? 1 : 24;
    unsettled_.push_back(step);
    const int32_t code = CodesOf(attribute, step)[place];
    for (int tries = 0; tries < most_tries; ++tries) {
      const Index other = FindStepWithout(attribute, code);
      if (other < 0) break;
      if (!Trade(step, place, other, tries < kTriesInStrata)) continue;
      unsettled_.push_back(other);
      ++trades_;
      return;
    }
    ++failures_;
  }

  Index FindStepWithout(Index attribute, int32_t code) {
    const Index start = random_.Below(steps_);
    for (Index i = 0; i < steps_; ++i) {
      const Index step = (start + i) % steps_;
      if (std::ranges::count(CodesOf(attribute, step), code) == 0) return step;
    }
    return -1;
  }

  // A quota that has a short stratum's row in both batches keeps it. The others are all of one
  // kind.
  void SetKindsToStrata(Index first, Index second) {
    const std::span<Index> kinds = pair_.kinds();
    quotas_.clear();
    for (Index place = 0; place < size_; ++place) {
      kinds[place] = kinds[size_ + place] = place;
      if (place < table_.whole_strata) continue;
      quotas_.emplace_back(layout_.QuotaAt(PositionAt(first, place)), place);
      quotas_.emplace_back(layout_.QuotaAt(PositionAt(second, place)), size_ + place);
      kinds[place] = kinds[size_ + place] = -1;
    }
    std::ranges::sort(quotas_);
    for (size_t i = 1; i < quotas_.size(); ++i) {
      if (quotas_[i].first != quotas_[i - 1].first) continue;
      kinds[quotas_[i].second] = kinds[quotas_[i - 1].second] = size_ + quotas_[i].first;
    }
  }

  bool Trade(Index step, Index place, Index other, bool within_strata) {
    pair_.Reset(size_, std::ssize(codes_));
    for (Index attribute = 0; attribute < std::ssize(codes_); ++attribute) {
      const auto rest =
          std::ranges::copy(CodesOf(attribute, step), pair_.values(attribute).begin()).out;
      std::ranges::copy(CodesOf(attribute, other), rest);
    }
    if (within_strata) SetKindsToStrata(step, other);
    for (Index i = 0; i < size_ && !within_strata; ++i) {
      pair_.kinds()[i] = layout_.BucketAt(PositionAt(step, i));
      pair_.kinds()[size_ + i] = layout_.BucketAt(PositionAt(other, i));
    }
    const auto trades = pair_.TradesToMove(place, random_);
    for (const auto& [own, theirs] : trades) {
      const Index a = step * size_ + own;
      const Index b = (other - 1) * size_ + theirs;
      std::swap(table_.At(step, own), table_.At(other, theirs - size_));
      for (Buffer<int32_t>& codes : codes_) std::swap(codes[a], codes[b]);
    }
    return !trades.empty();
  }

  // Puts one of the positions from `first` to `last` there, if it is no longer and repeats nothing.
  bool ReplaceFrom(Index first, Index last, Index step, Index place) {
    constexpr Index kMostTries = 1 << 16;
    const double longest = layout_.bucket_longest[layout_.BucketAt(PositionAt(step, place))];
    const Permutation order(last - first, Random(random_.Bits()));
    for (Index i = 0; i < std::min(last - first, kMostTries); ++i) {
      const Index position = first + order(i);
      bool fits = layout_.bucket_longest[layout_.BucketAt(position)] <= longest;
      for (Index attribute = 0; fits && attribute < std::ssize(codes_); ++attribute) {
        const std::span<int32_t> codes = CodesOf(attribute, step);
        codes[place] = attributes_[attribute]->codes[layout_.order[position]];
        fits = std::ranges::count(codes, codes[place]) == 1;
      }
      if (!fits) continue;
      table_.At(step, place) = static_cast<uint32_t>(position) | EpochTable::kFilled;
      return true;
    }
    return false;
  }

  void Replace(Index attribute, Index step, Index place) {
    const int32_t code = CodesOf(attribute, step)[place];
    const Index bucket = layout_.BucketAt(PositionAt(step, place));
    const auto subgroups = layout_.SubgroupsOf(layout_.QuotaAt(PositionAt(step, place)));
    if (ReplaceFrom(layout_.bucket_starts[bucket], layout_.bucket_starts[bucket + 1], step,
                    place) ||
        ReplaceFrom(subgroups.front().first, subgroups.back().last, step, place)) {
      return;
    }
    Fail(Reason::kInvalidRequest,
         "distinct cannot be kept: ", DescribeValue(*attributes_[attribute], code),
         " is too frequent, and no other row fits its batch; use a smaller batch or fewer "
         "attributes");
  }

  const RowLayout& layout_;
  std::span<const Attribute* const> attributes_;
  Random random_;
  const DrawContext& context_;
  EpochTable& table_;
  Index size_;
  Index steps_;
  // By attribute, and then batch after batch.
  std::vector<Buffer<int32_t>> codes_;
  RepeatFinder finder_;
  BatchPair pair_;
  std::vector<std::pair<Index, Index>> quotas_;
  // The steps that may still have repeats.
  std::vector<Index> unsettled_;
  Index trades_ = 0;
  Index failures_ = 0;
};

}  // namespace

void SeparateValues(const RowLayout& layout, const DistinctAttributes& distinct, Random random,
                    const DrawContext& context, EpochTable& table) {
  Separator(layout, distinct, random, context, table).Run();
}

}  // namespace varibatch
