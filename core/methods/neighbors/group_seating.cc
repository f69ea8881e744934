#include "core/methods/neighbors/group_seating.h"

#include <optional>
#include <vector>

#include "core/methods/neighbors/cell_search.h"
#include "core/methods/neighbors/neighborhoods.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

// Consecutive lanes that are of one band and of one group.
struct Column {
  Index band;
  Index first_lane;
  Index lanes;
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
  GroupSeating(const SamplerSetup& setup, GroupLayout layout, Index hard_core, Job& job)
      : line_(Line::Of(setup, Stratify::kNo, job)),
        neighborhoods_(setup, *line_, job),
        layout_(layout),
        hard_core_(hard_core),
        distinct_(setup.distinct),
        slots_(setup.schedule.steps_per_epoch() * setup.spec.batch_size),
        most_rows_(std::min(line_->order.size(), Neighborhoods::kCellRows)),
        helpers_(job.helpers()) {
    job.RequireWork(1.0 * setup.schedule.steps_per_epoch() * layout.count() * most_rows_ *
                        neighborhoods_.most_dimensions(),
                    "use fewer rows or columns, or a larger group_size");
  }

  void Arrange(Random random, const DrawContext& context, EpochTable& table) const override {
    if (neighborhoods_.most_dimensions() == 0 || layout_.count() == table.batch_size) return;
    const std::vector<Column> columns = ColumnsOf(table);
    auto slots = Buffer<uint32_t>::Reserved(table.whole_lanes * table.steps);
    std::vector<SearchCell> cells;
    for (size_t first = 0, last = 0; first < columns.size(); first = last) {
      context.ThrowIfCancelled();
      while (last < columns.size() && columns[last].band == columns[first].band) ++last;
      const Index end = columns[last - 1].first_lane + columns[last - 1].lanes;
      LayOutBand(columns[first].band, table, columns[first].first_lane * table.steps,
                 end * table.steps, slots, cells);
    }
    const auto room_at = [&](Index slot) {
      const Column& column =
          *--std::ranges::upper_bound(columns, slot / table.steps, {}, &Column::first_lane);
      return column.lanes - (slot - column.first_lane * table.steps) % column.lanes;
    };
    Search(cells, room_at, random.Fork(0), context, slots);
    const uint32_t* next = slots.data();
    for (const Column& column : columns) {
      // A cell's first groups are its tightest, so each column deals them in an order of its own.
      const Permutation steps(table.steps, random.Fork(1).Fork(column.first_lane));
      for (Index i = 0; i < table.steps; ++i) {
        const Index step = steps(i);
        for (Index lane = 0; lane < column.lanes; ++lane)
          table.At(step, column.first_lane + lane) = *next++;
      }
    }
  }

  Index bytes() const override {
    const Index searches = std::min<Index>(helpers_.size() + 1, CeilDiv(slots_, most_rows_) + 1);
    return (slots_ + line_->order.size()) * Index{sizeof(uint32_t)} +
           searches * CellSearch::Bytes(most_rows_, neighborhoods_.most_dimensions());
  }

 private:
  std::vector<Column> ColumnsOf(const EpochTable& table) const {
    std::vector<Column> columns;
    for (Index lane = 0, group = 0; lane < table.whole_lanes; ++lane) {
      const Index band = line_->BandAt(table.At(0, lane));
      const bool begins_group = lane == layout_.StartOf(group);
      if (begins_group) ++group;
      if (begins_group || band != columns.back().band) columns.push_back({band, lane, 0});
      ++columns.back().lanes;
    }
    return columns;
  }

  // Writes the table's entries from `first` to `last` to the same slots, in the tree's order. Rows
  // that come again form further layers, so that no cell has a row twice.
  void LayOutBand(Index band, const EpochTable& table, Index first, Index last,
                  Buffer<uint32_t>& slots, std::vector<SearchCell>& cells) const {
    const Index base = line_->CellsOf(band).front().first;
    auto counts = Buffer<int32_t>::Reserved(line_->CellsOf(band).back().last - base);
    for (const uint32_t position : table.entries.Slice(first, last)) ++counts[position - base];
    Index end = first;
    const auto add_layer = [&](auto positions) {
      for (const auto position : positions) {
        if (counts[position - base]-- > 0) slots[end++] = position;
      }
    };
    for (const auto& [positions, vectors] : neighborhoods_.RegionsOf(band)) {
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
        std::ranges::transform(own, rows.begin(), [&](Index at) { return line_->order[at]; });
        const auto places = search->Group(rows, [&](Index n) { return room_at(cell.first + n); });
        std::ranges::transform(places, own.begin(), [&](Index place) { return positions[place]; });
      }
    });
  }

  std::shared_ptr<const Line> line_;
  Neighborhoods neighborhoods_;
  GroupLayout layout_;
  Index hard_core_;
  DistinctAttributes distinct_;
  Index slots_;
  Index most_rows_;
  ThreadPool& helpers_;
};

}  // namespace

std::shared_ptr<const Seating> SeatInGroups(const SamplerSetup& setup, GroupLayout layout,
                                            Index hard_core, Job& job) {
  return std::make_shared<GroupSeating>(setup, layout, hard_core, job);
}

}  // namespace varibatch
