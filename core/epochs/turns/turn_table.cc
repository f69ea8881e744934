#include "core/epochs/turns/turn_table.h"

#include <bit>
#include <numeric>

#include "core/epochs/turns/extra_rows.h"

namespace varibatch {
namespace {

// Some of a subgroup's slots: whole strata in each of `steps`, and a short one in some of those.
struct Slots {
  Index count() const { return strata * std::ssize(steps) + std::ssize(extra_steps); }

  // Removes those of the first so many steps, of which `extras` have one more.
  Slots TakeFirst(size_t count, size_t extras) {
    const Slots first{steps.first(count), first_place, strata, extra_steps.first(extras)};
    steps = steps.subspan(count);
    extra_steps = extra_steps.subspan(extras);
    return first;
  }

  std::span<const int32_t> steps;
  Index first_place;
  Index strata;
  std::span<const int32_t> extra_steps;
};

class TurnDealer {
 public:
  TurnDealer(const TurnTableMaker& maker, const Piece& piece, Random random)
      : maker_(maker),
        layout_(maker.layout),
        piece_(piece),
        random_(random),
        table_(piece.steps.size(), maker.setup.spec.batch_size),
        all_steps_(table_.steps),
        extras_(table_.steps),
        holders_(table_.steps, -1) {
    std::iota(all_steps_.begin(), all_steps_.end(), 0);
    table_.layers = Buffer<int32_t>::Reserved(table_.entries.size());
    table_.has_single_sources = maker.setup.spec.options.Get(kSingleSource);
  }

  EpochTable Run(const DrawContext& context) && {
    std::vector<Slots> slots;
    const Buffer<int32_t> extra_steps = FindSlots(context, slots);
    for (Index subgroup = 0; subgroup < std::ssize(slots); ++subgroup) {
      if (slots[subgroup].count() == 0) continue;
      context.ThrowIfCancelled();
      if (layout_.subgroups[subgroup].stride != 0) {
        DealCycle(subgroup, slots[subgroup]);
      } else {
        DealByWeight(subgroup, slots[subgroup]);
      }
    }
    if (maker_.seating != nullptr)
      maker_.seating->Arrange(blocks_, random_.Fork(1), context, table_);
    return std::move(table_);
  }

 private:
  // The slots refer to what it returns.
  Buffer<int32_t> FindSlots(const DrawContext& context, std::vector<Slots>& slots) {
    const SamplerSetup& setup = maker_.setup;
    const Attribute* sources = setup.target.sources();
    const bool has_classes = sources != nullptr && setup.spec.target.kind == TargetKind::kBalanced;
    std::vector<ExtraRows> extras;
    Index place = 0;
    for (Index i = 0; i < layout_.subgroups.size(); ++i) {
      const Index row = layout_.order[layout_.subgroups[i].first];
      Index count = maker_.clock.SlotsOf(piece_, i);
      if (table_.has_single_sources) {
        slots.push_back({{}, 0, table_.batch_size, {}});
        count /= table_.batch_size;
      } else {
        slots.push_back({all_steps_, place, count / table_.steps, {}});
        table_.whole_strata = place += count / table_.steps;
        count %= table_.steps;
      }
      extras.push_back({static_cast<int32_t>(count), sources != nullptr ? sources->codes[row] : 0,
                        has_classes ? setup.dataset->ClassOf(row) : -1});
    }
    Buffer<int32_t> steps = SpreadExtraRows(extras, table_.steps, random_.Fork(0), context);
    for (Index i = 0, first = 0; i < std::ssize(slots); first += extras[i++].count) {
      const std::span<const int32_t> own = steps.Slice(first, first + extras[i].count);
      if (table_.has_single_sources || slots[i].strata == 0) slots[i].steps = own;
      if (!table_.has_single_sources) slots[i].extra_steps = own;
    }
    return steps;
  }

  void DealCycle(Index subgroup, Slots rest) {
    TurnOrder::Turn turn = maker_.clock.TurnsBefore(piece_, subgroup);
    while (!rest.steps.empty()) {
      size_t steps = 0;
      size_t extras = 0;
      for (Index left = maker_.order.LeftInPass(subgroup, turn); steps < rest.steps.size();) {
        const bool has_extra =
            extras < rest.extra_steps.size() && rest.extra_steps[extras] == rest.steps[steps];
        left -= rest.strata + (has_extra ? 1 : 0);
        if (left < 0 && steps > 0) break;
        ++steps;
        extras += has_extra ? 1 : 0;
      }
      const Slots layer = rest.TakeFirst(steps, extras);
      ListTurns(subgroup, turn, layer.count());
      turn += layer.count();
      Deal(subgroup, layer, [&](Index /*position*/, Index /*step*/) { return layer.steps[0]; });
    }
  }

  // In the layout's order.
  void ListTurns(Index subgroup, TurnOrder::Turn first, Index count) {
    const RowLayout::Subgroup& cycle = layout_.subgroups[subgroup];
    marks_.assign(CeilDiv(cycle.size(), 64), 0);
    maker_.order.ForEach(subgroup, first, count, [&](Index position) {
      marks_[(position - cycle.first) >> 6] |= uint64_t{1} << ((position - cycle.first) & 63);
    });
    positions_.clear();
    for (Index word = 0; word < std::ssize(marks_); ++word) {
      for (uint64_t bits = marks_[word]; bits != 0; bits &= bits - 1) {
        positions_.push_back(
            static_cast<int32_t>(cycle.first + 64 * word + std::countr_zero(bits)));
      }
    }
    layout_.ShuffleBuckets(positions_, random_);
  }

  void DealByWeight(Index number, const Slots& slots) {
    const RowLayout::Subgroup& subgroup = layout_.subgroups[number];
    const auto [start, end] = layout_.ExtentIn(piece_.phase, number);
    std::vector<int32_t> counts(subgroup.size());
    std::vector<int32_t> drawn;
    Index before = maker_.clock.SlotsUpTo(piece_, start);
    for (Index position = subgroup.first; position < subgroup.last; ++position) {
      Index reach = layout_.ends[position] - subgroup.start;
      if (const Index whole = subgroup.end - subgroup.start; whole != end - start) {
        reach = static_cast<Index>(__int128_t{reach} * (end - start) / whole);
      }
      const Index after = maker_.clock.SlotsUpTo(piece_, start + reach);
      counts[position - subgroup.first] = static_cast<int32_t>(after - before);
      if (std::exchange(before, after) < after) drawn.push_back(static_cast<int32_t>(position));
    }
    layout_.ShuffleBuckets(drawn, random_);
    positions_.clear();
    for (const int32_t position : drawn) {
      positions_.insert(positions_.end(), counts[position - subgroup.first], position);
    }
    // A row that comes n times may later move only within about an n-th of the steps.
    Deal(number, slots, [&](Index position, Index step) {
      const Index windows = std::bit_ceil<uint32_t>(counts[position - subgroup.first]);
      return static_cast<int32_t>(windows - 1 + step * windows / table_.steps);
    });
  }

  // Deals `positions_`, from the short stratum to the longest rows.
  template <typename LayerOf>
  void Deal(Index subgroup, const Slots& slots, const LayerOf& layer_of) {
    const int32_t* next = positions_.data();
    const auto deal_stratum = [&](std::span<const int32_t> steps, Index stride,
                                  const auto& place_in) {
      const Index size = std::ssize(steps);
      shuffled_.resize(size);
      for (Index at = random_.Below(size); int32_t& step : shuffled_) {
        step = steps[at];
        at += stride;
        if (at >= size) at -= size;
      }
      // A row that ends one stratum and begins the next needs other steps there.
      if (next != positions_.data() && next[-1] == *next) {
        std::ranges::stable_partition(shuffled_, [&](int32_t at) { return holders_[at] != *next; });
      }
      for (const int32_t step : shuffled_) {
        const Index slot = table_.SlotAt(step, place_in(step));
        table_.layers[slot] = layer_of(*next, step);
        table_.entries[slot] = holders_[step] = *next++;
      }
    };
    if (!slots.extra_steps.empty()) {
      deal_stratum(slots.extra_steps, GoldenStride(std::ssize(slots.extra_steps)),
                   [&](Index step) { return table_.whole_strata + extras_[step]++; });
    }
    if (slots.strata == 0) return;
    const Index stride = GoldenStride(std::ssize(slots.steps));
    for (Index i = 0; i < slots.strata; ++i) {
      deal_stratum(slots.steps, stride, [&](Index /*step*/) { return slots.first_place + i; });
    }
    if (maker_.seating == nullptr) return;
    blocks_.push_back({subgroup, slots.first_place, slots.strata, slots.steps});
  }

  const TurnTableMaker& maker_;
  const RowLayout& layout_;
  Piece piece_;
  Random random_;
  EpochTable table_;
  std::vector<int32_t> all_steps_;
  // By step: how many short strata have been dealt to it, and the last position that was.
  std::vector<int32_t> extras_;
  std::vector<int32_t> holders_;
  std::vector<uint64_t> marks_;
  std::vector<int32_t> positions_;
  std::vector<int32_t> shuffled_;
  std::vector<Seating::Block> blocks_;
};

}  // namespace

EpochTable TurnTableMaker::Make(const Piece& piece, Random random,
                                const DrawContext& context) const {
  return TurnDealer(*this, piece, random).Run(context);
}

}  // namespace varibatch
