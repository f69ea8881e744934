#include "core/methods/epochs/line_blocks.h"

#include <cmath>
#include <ranges>
#include <vector>

#include "core/data/grouping.h"
#include "core/kernel/tree.h"
#include "core/methods/epochs/class_strata.h"

namespace varibatch {
namespace {

// Within a band, places are measured in lanes back from its end.
class BlockArranger {
 public:
  BlockArranger(const SamplerSetup& setup, std::span<const Index> lengths, std::span<Index> rows,
                Job& job)
      : setup_(setup),
        job_(job),
        lengths_(lengths),
        rows_(rows),
        length_(setup.length),
        by_tree_(setup.dataset->has_features()),
        by_class_(!by_tree_ && StrataFollowClasses(setup)) {}

  void AddBand(std::span<const Line::Cell> cells) {
    const double lanes = static_cast<double>(cells.back().end - cells.front().start) / kUnit;
    band_end_ = cells.back().end;
    lane_bounds_.assign(static_cast<size_t>(std::ceil(lanes)), 0);
    for (const Line::Cell& cell : cells) AddCell(cell);
    bounds_.insert(bounds_.end(), lane_bounds_.begin(), lane_bounds_.end());
  }

  void Finish(Line& line) {
    if (by_tree_)
      OrderGroupsByTree(StrataKernel(setup_, job_), setup_.sketch_form(), groups_, job_);
    line.shuffled = !by_tree_;
    starts_.push_back(static_cast<int32_t>(rows_.size()));
    line.block_starts = Buffer<int32_t>::CopyOf(starts_);
    line.block_longest = Buffer<double>::CopyOf(longest_);
    if (length_ == nullptr) return;
    // A batch has at most one row of each lane.
    std::ranges::sort(bounds_, std::greater());
    line.length_bounds = Buffer<double>::CopyOf(std::span(bounds_).first(setup_.spec.batch_size));
  }

 private:
  struct Tier {
    std::span<Index> rows;
    double near;
    double far;
  };

  double LanesOf(const Line::Cell& cell, std::span<const Index> rows) const {
    if (cell.stride != 0)
      return 1.0 * (cell.end - cell.start) / kUnit * std::ssize(rows) / cell.size();
    Index length = 0;
    for (const Index row : rows) length += lengths_[row];
    return static_cast<double>(length) / kUnit;
  }

  double SlackOf(const Line::Cell& cell) const {
    return static_cast<double>(cell.slack) / setup_.schedule.steps_per_epoch();
  }

  // The longest rows vary most, so their tiers are the narrowest: they end at lanes 1, 2, 4, 8...
  // Wider ones leave room to balance the rest, and their chance clumps can be cut with less
  // padding.
  double NextTierEnd(double end) const {
    const double widest = std::ceil(static_cast<double>(lane_bounds_.size()) / 8);
    return end + std::min(end, widest);
  }

  // Longest first. Rows of one length stay together.
  std::vector<Tier> TiersOf(const Line::Cell& cell) const {
    const std::span<Index> rows = rows_.subspan(cell.first, cell.size());
    const auto code_of = [&](Index row) { return length_ == nullptr ? 0 : length_->codes[row]; };
    // A tier that ends this short of a lane's end never strays into the next lane.
    const double margin = std::min(SlackOf(cell), 0.5);
    std::vector<Tier> tiers;
    double reached = static_cast<double>(band_end_ - cell.end) / kUnit;
    double end = 1;
    for (auto last = rows.end(); last != rows.begin();) {
      const auto first =
          std::ranges::lower_bound(rows.begin(), last, code_of(last[-1]), {}, code_of);
      const double far = reached + LanesOf(cell, {first, last});
      if (tiers.empty() || far > end - margin) tiers.push_back({{last, last}, reached, reached});
      tiers.back().rows = {first, tiers.back().rows.end()};
      tiers.back().far = reached = far;
      while (far > end - margin) end = NextTierEnd(end);
      last = first;
    }
    return tiers;
  }

  void AddCell(const Line::Cell& cell) {
    job_.ThrowIfCancelled();
    const std::vector<Tier> tiers = TiersOf(cell);
    for (const Tier& tier : std::views::reverse(tiers)) {
      const double longest =
          length_ == nullptr ? 0 : length_->Number(length_->codes[tier.rows.back()]);
      // Slots are whole, so a thousandth of one covers the rounding of these sums.
      const double slack = SlackOf(cell) * (1 - 1e-3 / static_cast<double>(cell.slack));
      const auto nearest = static_cast<size_t>(std::max(0.0, tier.near - slack));
      const size_t farthest =
          std::min(static_cast<size_t>(tier.far + slack), lane_bounds_.size() - 1);
      for (size_t lane = nearest; lane <= farthest; ++lane) {
        lane_bounds_[lane] = std::max(lane_bounds_[lane], longest);
      }
      if (by_tree_) AddTreeGroup(cell, tier);
      AddBlocks(tier.rows, longest);
    }
  }

  void AddTreeGroup(const Line::Cell& cell, const Tier& tier) {
    // In order, the rows' sketches are read as they lie in memory.
    if (length_ != nullptr) std::ranges::sort(tier.rows);
    TreeGroup group{tier.rows, lengths_, kUnit, 1};
    if (cell.stride != 0) {
      constexpr int kDroppedBits = 8;
      group = {tier.rows,
               {},
               cell.size() * (kUnit >> kDroppedBits),
               std::max<Index>(1, (cell.end - cell.start) >> kDroppedBits)};
    }
    group.mass_before = std::llround((std::ceil(tier.far) - tier.far) * group.total / group.strata);
    groups_.push_back(group);
  }

  void AddBlocks(std::span<Index> rows, double longest) {
    const Labels& labels = setup_.dataset->labels;
    if (by_class_) SortByCode(rows, labels.classes, labels.class_count());
    for (const auto block :
         RunsOf(rows, [&](Index row) { return by_class_ ? labels.classes[row] : 0; })) {
      starts_.push_back(static_cast<int32_t>(block.data() - rows_.data()));
      longest_.push_back(longest);
    }
  }

  const SamplerSetup& setup_;
  Job& job_;
  std::span<const Index> lengths_;
  std::span<Index> rows_;
  const Attribute* length_;
  bool by_tree_;
  bool by_class_;

  Index band_end_ = 0;
  // By lane of the band in hand, and of all bands: the greatest length that it can hold.
  std::vector<double> lane_bounds_;
  std::vector<double> bounds_;
  std::vector<TreeGroup> groups_;
  std::vector<int32_t> starts_;
  std::vector<double> longest_;
};

}  // namespace

void ArrangeBlocks(const SamplerSetup& setup, std::span<const Index> lengths, std::span<Index> rows,
                   Line& line, Job& job) {
  BlockArranger arranger(setup, lengths, rows, job);
  for (Index band = 0; band < line.band_count(); ++band) arranger.AddBand(line.CellsOf(band));
  arranger.Finish(line);
}

void MakeBlocksOfBands(Line& line) {
  line.shuffled = true;
  line.block_longest = Buffer<double>(line.band_count());
  line.block_starts = Buffer<int32_t>(line.band_count() + 1);
  for (Index band = 0; band < line.band_count(); ++band) {
    line.block_starts[band + 1] = static_cast<int32_t>(line.CellsOf(band).back().last);
  }
}

}  // namespace varibatch
