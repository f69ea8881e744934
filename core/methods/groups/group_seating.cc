#include "core/methods/groups/group_seating.h"

#include <optional>
#include <ranges>
#include <vector>

#include "core/methods/groups/cell_search.h"
#include "core/methods/groups/neighborhoods.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

// Consecutive strata that are of one block and of one group.
struct Column {
  std::span<const int32_t> steps;
  Index first_stratum;
  Index strata;
  Index first_slot;
};

// Some consecutive slots, whose rows are grouped among themselves.
struct SearchCell {
  const RowVectors* vectors;
  Index first;
  Index last;
};

// Slots are numbered column after column, and within a column group after group.
class GroupSeating final : public Seating {
 public:
  GroupSeating(const SamplerSetup& setup, GroupSizes sizes, Index hard_core,
               Computation& computation)
      : layout_(RowLayout::Of(setup, Stratify::kNo, computation)),
        neighborhoods_(setup, *layout_, computation),
        sizes_(sizes),
        hard_core_(hard_core),
        distinct_(setup.distinct),
        slots_(setup.schedule.steps_per_epoch() * setup.spec.batch_size),
        most_rows_(std::min(layout_->order.size(), Neighborhoods::kCellRows)),
        helpers_(computation.helpers()) {
    computation.RequireWork(1.0 * setup.schedule.steps_per_epoch() * sizes.count() * most_rows_ *
                                neighborhoods_.most_dimensions(),
                            "use fewer rows or columns, or a larger group_size");
  }

  void Arrange(std::span<const Block> blocks, Random random, const DrawContext& context,
               EpochTable& table) const override {
    if (neighborhoods_.most_dimensions() == 0 || sizes_.count() == table.batch_size) return;
    auto slots = Buffer<uint32_t>::Reserved(table.whole_strata * table.steps);
    std::vector<Column> columns;
    std::vector<SearchCell> cells;
    for (Index first_slot = 0; const Block& block : blocks) {
      context.ThrowIfCancelled();
      AddColumns(block, first_slot, columns);
      first_slot = LayOut(block, table, first_slot, slots, cells);
    }
    const auto room_at = [&](Index slot) {
      const Column& column = *--std::ranges::upper_bound(columns, slot, {}, &Column::first_slot);
      return column.strata - (slot - column.first_slot) % column.strata;
    };
    Search(cells, room_at, random.Fork(0), context, slots);
    const uint32_t* next = slots.data();
    for (const Column& column : columns) {
      // A cell's first groups are its tightest, so each column deals them in an order of its own.
      const Index name = column.first_stratum + column.steps[0] * table.batch_size;
      const Permutation order(std::ssize(column.steps), random.Fork(1).Fork(name));
      for (Index i = 0; i < std::ssize(column.steps); ++i) {
        const Index step = column.steps[order(i)];
        for (Index stratum = 0; stratum < column.strata; ++stratum)
          table.At(step, column.first_stratum + stratum) = *next++;
      }
    }
  }

  Index bytes() const override {
    const Index searches = std::min<Index>(helpers_.size() + 1, CeilDiv(slots_, most_rows_) + 1);
    return (slots_ + layout_->order.size()) * Index{sizeof(uint32_t)} +
           searches * CellSearch::Bytes(most_rows_, neighborhoods_.most_dimensions());
  }

 private:
  void AddColumns(const Block& block, Index first_slot, std::vector<Column>& columns) const {
    const auto start_of = [&](Index group) { return sizes_.StartOf(group); };
    Index group = *std::ranges::upper_bound(std::views::iota(Index{0}, sizes_.count() + 1),
                                            block.first_stratum, {}, start_of);
    for (Index done = 0; done < block.strata; done += columns.back().strata, ++group) {
      const Index first = block.first_stratum + done;
      columns.push_back({block.steps, first, std::min(start_of(group) - first, block.strata - done),
                         first_slot + done * std::ssize(block.steps)});
    }
  }

  // Writes the block's entries to the slots from `end` on, in the tree's order, and returns where
  // they end. Rows that come again form further layers, so that no cell has a row twice.
  Index LayOut(const Block& block, const EpochTable& table, Index end, Buffer<uint32_t>& slots,
               std::vector<SearchCell>& cells) const {
    const Index base = layout_->subgroups[block.subgroup].first;
    auto counts = Buffer<int32_t>::Reserved(layout_->subgroups[block.subgroup].size());
    for (Index stratum = 0; stratum < block.strata; ++stratum) {
      for (const Index step : block.steps)
        ++counts[table.At(step, block.first_stratum + stratum) - base];
    }
    const auto add_layer = [&](auto positions) {
      for (const auto position : positions) {
        if (counts[position - base]-- > 0) slots[end++] = position;
      }
    };
    for (const auto& [positions, vectors] : neighborhoods_.RegionsOf(block.subgroup)) {
      Index start = end;
      for (add_layer(positions); start < end;
           add_layer(slots.Slice(std::exchange(start, end), end))) {
        const Index count = vectors != nullptr ? CeilDiv(end - start, Neighborhoods::kCellRows) : 1;
        for (Index i = 0; i < count; ++i) {
          cells.push_back({vectors, start + (end - start) * i / count,
                           start + (end - start) * (i + 1) / count});
        }
      }
    }
    return end;
  }

  // room_at(slot) is the number of slots from there to the end of its group.
  void Search(std::span<const SearchCell> cells, const std::function<Index(Index)>& room_at,
              const Random& random, const DrawContext& context, Buffer<uint32_t>& slots) const {
    // Several cells share the cost of a search's memory.
    const Index grain = std::clamp<Index>(std::ssize(cells) / (4 * helpers_.size() + 4), 1, 16);
    helpers_.ParallelFor(std::ssize(cells), grain, [&](Index first, Index last) {
      std::optional<CellSearch> search;
      std::vector<Index> rows;
      for (const SearchCell& cell : cells.subspan(first, last - first)) {
        context.ThrowIfCancelled();
        const std::span<uint32_t> own = slots.Slice(cell.first, cell.last);
        random.Fork(cell.first).Shuffle(own);
        if (cell.vectors == nullptr) continue;
        if (!search || &search->vectors() != cell.vectors) {
          search.emplace(most_rows_, *cell.vectors, CellSearch::Rules{hard_core_, distinct_});
        }
        const std::vector<uint32_t> positions(own.begin(), own.end());
        rows.resize(own.size());
        std::ranges::transform(own, rows.begin(), [&](Index at) { return layout_->order[at]; });
        const auto places = search->Group(rows, [&](Index n) { return room_at(cell.first + n); });
        std::ranges::transform(places, own.begin(), [&](Index place) { return positions[place]; });
      }
    });
  }

  std::shared_ptr<const RowLayout> layout_;
  Neighborhoods neighborhoods_;
  GroupSizes sizes_;
  Index hard_core_;
  DistinctAttributes distinct_;
  Index slots_;
  Index most_rows_;
  ThreadPool& helpers_;
};

}  // namespace

std::shared_ptr<const Seating> SeatInGroups(const SamplerSetup& setup, GroupSizes sizes,
                                            Index hard_core, Computation& computation) {
  return std::make_shared<GroupSeating>(setup, sizes, hard_core, computation);
}

}  // namespace varibatch
