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
  Separator(const RowLayout& layout, const DistinctAttributes& distinct,
            std::span<const uint32_t> spare, Random random, const DrawContext& context,
            EpochTable& table)
      : layout_(layout),
        spare_(spare),
        random_(random),
        context_(context),
        table_(table),
        size_(table.batch_size),
        steps_(table.steps),
        finder_(size_ * std::ssize(distinct)),
        pair_(layout, table, values_) {
    for (const ValueSpace space : SpacesOf(distinct))
      values_.emplace_back(space, layout, table, context);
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
  Index PositionAt(Index step, Index place) const {
    return EpochTable::PositionOf(table_.At(step, place));
  }

  void ForEachRepeat(Index step, void (Separator::*mend)(const TableValues&, Index, Index)) {
    for (const TableValues& values : values_) {
      context_.ThrowIfCancelled();
      const std::span<const int32_t> codes = values.Of(step);
      for (const Index cell : finder_.In(codes)) {
        // Mending the cells before may have mended this one.
        if (values.CountHolders(step, codes[cell]) > 1) (this->*mend)(values, step, cell);
      }
    }
  }

  void TradeAway(const TableValues& values, Index step, Index cell) {
    unsettled_.push_back(step);
    const bool traded = table_.layers.empty() ? TradeWithAny(values, step, cell)
                                              : TradeWithNear(values, step, cell);
    ++(traded ? trades_ : failures_);
  }

  // Hopeless cases get few.
  int MostTries() const { return failures_ > trades_ + 1000 ? 1 : 24; }

  bool CanTake(const TableValues& values, Index step, Index cell, Index other) const {
    const auto source_of = [&](Index at) { return layout_.SubgroupAt(PositionAt(at, 0)); };
    return (!table_.has_single_sources || source_of(other) == source_of(step)) &&
           values.CountHolders(other, values.Of(step)[cell]) == 0;
  }

  bool TradeWithAny(const TableValues& values, Index step, Index cell) {
    constexpr int kTriesInStrata = 4;
    for (int tries = 0; tries < MostTries(); ++tries) {
      const Index start = random_.Below(steps_);
      Index i = 0;
      while (i < steps_ && !CanTake(values, step, cell, (start + i) % steps_)) ++i;
      if (i == steps_) break;
      if (Trade(step, cell % size_, (start + i) % steps_, {tries < kTriesInStrata, false}))
        return true;
    }
    return false;
  }

  bool TradeWithNear(const TableValues& values, Index step, Index cell) {
    near_.clear();
    const auto has_near = [&](size_t count, Index& reach) {
      while (near_.size() < count && ++reach < 2 * steps_) {
        const Index other = step + (reach % 2 == 1 ? reach / 2 + 1 : -reach / 2);
        if (other >= 0 && other < steps_ && CanTake(values, step, cell, other))
          near_.push_back(other);
      }
      return near_.size() >= count;
    };
    Index reach = 0;
    for (const bool by_layer : {true, false}) {
      const int most_tries = by_layer ? CeilDiv(MostTries(), 3) : MostTries();
      for (int tries = 0; tries < most_tries && has_near(tries + 1, reach); ++tries) {
        if (Trade(step, cell % size_, near_[tries], {true, by_layer})) return true;
        if (tries % 2 == 1 && Trade(step, cell % size_, near_[tries], {false, by_layer}))
          return true;
      }
    }
    return false;
  }

  bool Trade(Index step, Index place, Index other, PairKinds::Rule rule) {
    pair_.Reset(step, other, rule);
    const auto trades = pair_.TradesToMove(place, random_);
    for (const auto& [own, in_pair] : trades) {
      const Index theirs = in_pair - size_;
      const Index a = table_.SlotAt(step, own);
      const Index b = table_.SlotAt(other, theirs);
      std::swap(table_.entries[a], table_.entries[b]);
      if (!table_.layers.empty()) std::swap(table_.layers[a], table_.layers[b]);
      for (TableValues& values : values_) values.Swap(step, own, other, theirs);
    }
    if (!trades.empty()) unsettled_.push_back(other);
    return !trades.empty();
  }

  void Fill(Index step, Index place, Index position) {
    table_.At(step, place) = static_cast<uint32_t>(position) | EpochTable::kFilled;
    for (TableValues& values : values_) values.Put(step, place, layout_.order[position]);
  }

  // Puts one of the positions from `first` to `last` there, if it is no longer and `fits`.
  template <typename Fits>
  bool ReplaceFrom(Index first, Index last, Index step, Index place, const Fits& fits) {
    const Index most_tries = std::min(last - first, std::max<Index>(1 << 16, 2 * size_));
    const double longest = layout_.bucket_longest[layout_.BucketAt(PositionAt(step, place))];
    const Permutation order(last - first, Random(random_.Bits()));
    for (Index i = 0; i < most_tries; ++i) {
      const Index position = first + order(i);
      if (layout_.bucket_longest[layout_.BucketAt(position)] > longest || !fits(position)) continue;
      Fill(step, place, position);
      return true;
    }
    return false;
  }

  int32_t CodeAt(const TableValues& values, Index cell, Index position) const {
    return values.AttributeOf(cell).codes[layout_.order[position]];
  }

  void Replace(const TableValues& repeated, Index step, Index repeat) {
    const Index place = repeat % size_;
    const auto repeats_nothing = [&](Index position) {
      bool repeats = false;
      for (const TableValues& values : values_) {
        for (Index cell = 0; cell < values.cells() && !repeats; cell += size_) {
          values.ForEachHolder(step, CodeAt(values, cell, position),
                               [&](Index at) { repeats |= at != place; });
        }
      }
      return !repeats;
    };
    const Index position = PositionAt(step, place);
    const Index bucket = layout_.BucketAt(position);
    const RowLayout::Subgroup& subgroup = layout_.subgroups[layout_.SubgroupAt(position)];
    const auto replace_from = [&](Index first, Index last, const auto& fits) {
      return ReplaceFrom(first, last, step, place, fits);
    };
    if (replace_from(layout_.bucket_starts[bucket], layout_.bucket_starts[bucket + 1],
                     repeats_nothing) ||
        replace_from(subgroup.first, subgroup.last, repeats_nothing) ||
        (!table_.has_single_sources && replace_from(0, layout_.order.size(), repeats_nothing))) {
      return;
    }
    if (!spare_.empty()) {
      for (Index at = 0; at < size_; ++at) Fill(step, at, EpochTable::PositionOf(spare_[at]));
      return;
    }
    Fail(Reason::kInvalidRequest, "distinct cannot be kept: ",
         DescribeValue(repeated.AttributeOf(repeat), CodeAt(repeated, repeat, position)),
         " is too frequent, and no other row fits its batch; use a smaller batch or fewer "
         "attributes");
  }

  const RowLayout& layout_;
  std::span<const uint32_t> spare_;
  Random random_;
  const DrawContext& context_;
  EpochTable& table_;
  Index size_;
  Index steps_;
  // By space.
  std::vector<TableValues> values_;
  RepeatFinder finder_;
  BatchPair pair_;
  // The steps that could take the repeat in hand, nearest first.
  std::vector<Index> near_;
  // The steps that may still have repeats.
  std::vector<Index> unsettled_;
  Index trades_ = 0;
  Index failures_ = 0;
};

}  // namespace

void SeparateValues(const RowLayout& layout, const DistinctAttributes& distinct,
                    std::span<const uint32_t> spare, Random random, const DrawContext& context,
                    EpochTable& table) {
  Separator(layout, distinct, spare, random, context, table).Run();
}

Index SeparatingArrays(const SamplerSetup& setup) {
  Index arrays = 0;
  for (const ValueSpace space : SpacesOf(setup.distinct)) {
    arrays += std::ssize(space) * TableValues::Arrays(std::ssize(space) * setup.spec.batch_size);
  }
  return arrays;
}

}  // namespace varibatch
