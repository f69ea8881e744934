#include "core/epochs/layout/length_buckets.h"

#include <cmath>
#include <ranges>
#include <vector>

#include "core/data/grouping.h"
#include "core/epochs/layout/strata_kernel.h"
#include "core/kernel/tree.h"

namespace varibatch {
namespace {

// Within a quota, places are measured in strata back from its end.
class BucketArranger {
 public:
  BucketArranger(const SamplerSetup& setup, std::span<const Index> lengths, std::span<Index> rows,
                 Computation& computation)
      : setup_(setup),
        computation_(computation),
        lengths_(lengths),
        rows_(rows),
        length_(setup.length),
        by_tree_(setup.dataset->has_features()),
        by_class_(!by_tree_ && StrataFollowClasses(setup)) {}

  void AddQuota(std::span<const RowLayout::Subgroup> subgroups) {
    const double strata =
        static_cast<double>(subgroups.back().end - subgroups.front().start) / kUnit;
    quota_end_ = subgroups.back().end;
    stratum_bounds_.assign(static_cast<size_t>(std::ceil(strata)), 0);
    for (const RowLayout::Subgroup& subgroup : subgroups) AddSubgroup(subgroup);
    bounds_.insert(bounds_.end(), stratum_bounds_.begin(), stratum_bounds_.end());
  }

  void Finish(RowLayout& layout) {
    if (by_tree_)
      OrderGroupsByTree(StrataKernel(setup_, computation_), setup_.sketch_form(), groups_,
                        computation_);
    layout.shuffled = !by_tree_;
    starts_.push_back(static_cast<int32_t>(rows_.size()));
    layout.bucket_starts = Buffer<int32_t>::CopyOf(starts_);
    layout.bucket_longest = Buffer<double>::CopyOf(longest_);
    if (length_ == nullptr) return;
    // A batch has at most one row of each stratum.
    std::ranges::sort(bounds_, std::greater());
    layout.length_bounds = Buffer<double>::CopyOf(std::span(bounds_).first(setup_.spec.batch_size));
  }

 private:
  struct Tier {
    std::span<Index> rows;
    double near;
    double far;
  };

  double StrataOf(const RowLayout::Subgroup& subgroup, std::span<const Index> rows) const {
    if (subgroup.stride != 0)
      return 1.0 * (subgroup.end - subgroup.start) / kUnit * std::ssize(rows) / subgroup.size();
    Index length = 0;
    for (const Index row : rows) length += lengths_[row];
    return static_cast<double>(length) / kUnit;
  }

  double SlackOf(const RowLayout::Subgroup& subgroup) const {
    return static_cast<double>(subgroup.slack) / setup_.schedule.steps_per_epoch();
  }

  // The longest rows vary most, so their tiers are the narrowest: they end at strata 1, 2, 4, 8...
  // Wider ones leave room to balance the rest, and their chance clumps can be cut with less
  // padding.
  double NextTierEnd(double end) const {
    const double widest = std::ceil(static_cast<double>(stratum_bounds_.size()) / 8);
    return end + std::min(end, widest);
  }

  // Longest first. Rows of one length stay together.
  std::vector<Tier> TiersOf(const RowLayout::Subgroup& subgroup) const {
    const std::span<Index> rows = rows_.subspan(subgroup.first, subgroup.size());
    const auto code_of = [&](Index row) { return length_ == nullptr ? 0 : length_->codes[row]; };
    // A tier that ends this short of a stratum's end never strays into the next stratum.
    const double margin = std::min(SlackOf(subgroup), 0.5);
    std::vector<Tier> tiers;
    double reached = static_cast<double>(quota_end_ - subgroup.end) / kUnit;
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

  void AddSubgroup(const RowLayout::Subgroup& subgroup) {
    computation_.ThrowIfCancelled();
    const std::vector<Tier> tiers = TiersOf(subgroup);
    for (const Tier& tier : std::views::reverse(tiers)) {
      const double longest =
          length_ == nullptr ? 0 : length_->Number(length_->codes[tier.rows.back()]);
      // Slots are whole, so a thousandth of one covers the rounding of these sums.
      const double slack = SlackOf(subgroup) * (1 - 1e-3 / static_cast<double>(subgroup.slack));
      const auto nearest = static_cast<size_t>(std::max(0.0, tier.near - slack));
      const size_t farthest =
          std::min(static_cast<size_t>(tier.far + slack), stratum_bounds_.size() - 1);
      for (size_t stratum = nearest; stratum <= farthest; ++stratum) {
        stratum_bounds_[stratum] = std::max(stratum_bounds_[stratum], longest);
      }
      if (by_tree_) AddTreeGroup(subgroup, tier);
      AddBuckets(tier.rows, longest);
    }
  }

  void AddTreeGroup(const RowLayout::Subgroup& subgroup, const Tier& tier) {
    // In order, the rows' sketches are read as they lie in memory.
    if (length_ != nullptr) std::ranges::sort(tier.rows);
    TreeGroup group{tier.rows, lengths_, kUnit, 1};
    if (subgroup.stride != 0) {
      constexpr int kDroppedBits = 8;
      group = {tier.rows,
               {},
               subgroup.size() * (kUnit >> kDroppedBits),
               std::max<Index>(1, (subgroup.end - subgroup.start) >> kDroppedBits)};
    }
    group.mass_before = std::llround((std::ceil(tier.far) - tier.far) * group.total / group.strata);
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
  bool by_tree_;
  bool by_class_;

  Index quota_end_ = 0;
  // By stratum of the quota in hand, and of all quotas: the greatest length that it can hold.
  std::vector<double> stratum_bounds_;
  std::vector<double> bounds_;
  std::vector<TreeGroup> groups_;
  std::vector<int32_t> starts_;
  std::vector<double> longest_;
};

}  // namespace

void ArrangeBuckets(const SamplerSetup& setup, std::span<const Index> lengths,
                    std::span<Index> rows, RowLayout& layout, Computation& computation) {
  BucketArranger arranger(setup, lengths, rows, computation);
  for (Index quota = 0; quota < layout.quota_count(); ++quota)
    arranger.AddQuota(layout.SubgroupsOf(quota));
  arranger.Finish(layout);
}

void MakeBucketsOfQuotas(RowLayout& layout) {
  layout.shuffled = true;
  layout.bucket_longest = Buffer<double>(layout.quota_count());
  layout.bucket_starts = Buffer<int32_t>(layout.quota_count() + 1);
  for (Index quota = 0; quota < layout.quota_count(); ++quota) {
    layout.bucket_starts[quota + 1] = static_cast<int32_t>(layout.SubgroupsOf(quota).back().last);
  }
}

}  // namespace varibatch
