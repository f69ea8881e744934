#include "core/epochs/layout/length_buckets.h"

#include <cmath>
#include <limits>
#include <ranges>
#include <vector>

#include "core/data/grouping.h"
#include "core/epochs/layout/strata_kernel.h"
#include "core/kernel/tree.h"

namespace varibatch {
namespace {

// Four to each doubling, so that rows of one range differ by a quarter at most.
int RangeOf(const Attribute& unit, Index row) {
  int exponent = 0;
  const double fraction = std::frexp(unit.Number(unit.codes[row]), &exponent);
  return fraction == 0 ? std::numeric_limits<int>::min()
                       : 4 * exponent + static_cast<int>(8 * fraction);
}

// Within a subgroup, places are measured in strata back from its end.
class BucketArranger {
 public:
  BucketArranger(const SamplerSetup& setup, Stratify stratify, std::span<const Index> lengths,
                 std::span<Index> rows, Computation& computation)
      : setup_(setup),
        computation_(computation),
        lengths_(lengths),
        rows_(rows),
        length_(stratify == Stratify::kYes ? setup.length : nullptr),
        unit_(setup.target.scope().unit),
        by_tree_(stratify == Stratify::kYes && setup.dataset->has_features()),
        by_class_(stratify == Stratify::kYes && !by_tree_ && StrataFollowClasses(setup)) {}

  void AddSubgroup(const RowLayout::Subgroup& subgroup) {
    computation_.ThrowIfCancelled();
    bounds_.assign(std::max(subgroup.most_in_step, CeilDiv(subgroup.end - subgroup.start, kUnit)),
                   0);
    const std::vector<Tier> tiers = TiersOf(subgroup);
    for (const Tier& tier : std::views::reverse(tiers)) {
      const double longest =
          length_ == nullptr ? 0 : length_->Number(length_->codes[tier.rows.back()]);
      if (!setup_.takes_turns) Bound(subgroup, tier, longest);
      const auto range_of = [&](Index row) { return unit_ == nullptr ? 0 : RangeOf(*unit_, row); };
      if (unit_ != nullptr && unit_ != length_)
        SortByCode(tier.rows, unit_->codes, unit_->value_count());
      const std::vector<std::span<Index>> ranges = RunsOf(tier.rows, range_of);
      for (double far = tier.far; const std::span<Index> rows : ranges) {
        if (by_tree_) AddTreeGroup(subgroup, rows, far);
        AddBuckets(rows, longest);
        if (ranges.size() > 1) far -= StrataOf(subgroup, rows);
      }
    }
  }

  void Finish(RowLayout& layout) {
    if (by_tree_)
      OrderGroupsByTree(StrataKernel(setup_, computation_), setup_.sketch_form(), groups_,
                        computation_);
    layout.shuffled = !by_tree_;
    starts_.push_back(static_cast<int32_t>(rows_.size()));
    layout.bucket_starts = Buffer<int32_t>::CopyOf(starts_);
    layout.bucket_longest = Buffer<double>::CopyOf(longest_);
    if (length_ == nullptr || setup_.takes_turns) return;
    // A batch has one row of each stratum.
    std::ranges::sort(bounds_, std::greater());
    layout.length_bounds = Buffer<double>::CopyOf(bounds_);
  }

 private:
  struct Tier {
    std::span<Index> rows;
    double near;
    double far;
  };

  static Index RowsInStratum(const RowLayout::Subgroup& cycle) {
    return cycle.size() / cycle.most_in_step;
  }

  double StrataOf(const RowLayout::Subgroup& subgroup, std::span<const Index> rows) const {
    if (subgroup.most_in_step > 0) return 1.0 * std::ssize(rows) / RowsInStratum(subgroup);
    if (subgroup.stride != 0)
      return 1.0 * (subgroup.end - subgroup.start) / kUnit * std::ssize(rows) / subgroup.size();
    Index length = 0;
    for (const Index row : rows) length += lengths_[row];
    return static_cast<double>(length) / kUnit;
  }

  double SlackOf(const RowLayout::Subgroup& subgroup) const {
    if (setup_.takes_turns) return 1e-9;
    return static_cast<double>(subgroup.slack) / setup_.schedule.steps_per_epoch();
  }

  // The longest rows vary most, so their tiers are the narrowest: they end at strata 1, 2, 4, 8...
  // Wider ones leave room to balance the rest, and their chance clumps can be cut with less
  // padding.
  double NextTierEnd(double end) const {
    const double widest = std::ceil(static_cast<double>(bounds_.size()) / 8);
    return end + std::min(end, widest);
  }

  // Longest first. Rows of one length stay together.
  std::vector<Tier> TiersOf(const RowLayout::Subgroup& subgroup) const {
    const std::span<Index> rows = rows_.subspan(subgroup.first, subgroup.size());
    const auto code_of = [&](Index row) { return length_ == nullptr ? 0 : length_->codes[row]; };
    // A tier that ends this short of a stratum's end never strays into the next stratum.
    const double margin = std::min(SlackOf(subgroup), 0.5);
    std::vector<Tier> tiers;
    double reached = 0;
    double end = 1;
    for (auto last = rows.end(); last != rows.begin();) {
      const auto first =
          std::ranges::lower_bound(rows.begin(), last, code_of(last[-1]), {}, code_of);
      const double far = reached + StrataOf(subgroup, {first, last});
      if (tiers.empty() || far > end - margin) tiers.push_back({{last, last}, reached, reached});
      tiers.back().rows = {first, tiers.back().rows.end()};
      tiers.back().far = reached = far;
      while (far > end - margin) end = NextTierEnd(end);
      last = first;
    }
    return tiers;
  }

  void Bound(const RowLayout::Subgroup& subgroup, const Tier& tier, double longest) {
    // Slots are whole, so a thousandth of one covers the rounding of these sums.
    const double slack = SlackOf(subgroup) * (1 - 1e-3 / static_cast<double>(subgroup.slack));
    const auto nearest = static_cast<size_t>(std::max(0.0, tier.near - slack));
    const size_t farthest = std::min(static_cast<size_t>(tier.far + slack), bounds_.size() - 1);
    for (size_t stratum = nearest; stratum <= farthest; ++stratum) {
      bounds_[stratum] = std::max(bounds_[stratum], longest);
    }
  }

  void AddTreeGroup(const RowLayout::Subgroup& subgroup, std::span<Index> rows, double far) {
    // In order, the rows' sketches are read as they lie in memory.
    if (length_ != nullptr || unit_ != nullptr) std::ranges::sort(rows);
    TreeGroup group{rows, lengths_, kUnit, 1};
    if (subgroup.stride != 0) {
      constexpr int kDroppedBits = 8;
      const Index rate = std::max(subgroup.end - subgroup.start, subgroup.most_in_step * kUnit);
      group = {rows,
               {},
               subgroup.size() * (kUnit >> kDroppedBits),
               std::max<Index>(1, rate >> kDroppedBits)};
    }
    group.mass_before = std::llround((std::ceil(far) - far) * group.total / group.strata);
    groups_.push_back(group);
  }

  void AddBuckets(std::span<Index> rows, double longest) {
    const Labels& labels = setup_.dataset->labels;
    if (by_class_) SortByCode(rows, labels.classes, labels.class_count());
    for (const auto bucket :
         RunsOf(rows, [&](Index row) { return by_class_ ? labels.classes[row] : 0; })) {
      starts_.push_back(static_cast<int32_t>(bucket.data() - rows_.data()));
      longest_.push_back(longest);
    }
  }

  const SamplerSetup& setup_;
  Computation& computation_;
  std::span<const Index> lengths_;
  std::span<Index> rows_;
  const Attribute* length_;
  const Attribute* unit_;
  bool by_tree_;
  bool by_class_;

  // By stratum of the subgroup in hand: the greatest length that it can hold.
  std::vector<double> bounds_;
  std::vector<TreeGroup> groups_;
  std::vector<int32_t> starts_;
  std::vector<double> longest_;
};

}  // namespace

void ArrangeBuckets(const SamplerSetup& setup, Stratify stratify, std::span<const Index> lengths,
                    std::span<Index> rows, RowLayout& layout, Computation& computation) {
  BucketArranger arranger(setup, stratify, lengths, rows, computation);
  for (const RowLayout::Subgroup& subgroup : layout.subgroups) arranger.AddSubgroup(subgroup);
  arranger.Finish(layout);
}

}  // namespace varibatch
