#include "core/epochs/layout/row_layout.h"

#include <cmath>
#include <numeric>
#include <vector>

#include "core/base/error.h"
#include "core/data/grouping.h"
#include "core/epochs/layout/length_buckets.h"
#include "core/epochs/layout/strata_kernel.h"

namespace varibatch {
namespace {

using Rows = std::span<Index>;

bool IsBalanced(const SamplerSetup& setup) {
  return setup.spec.target.kind == TargetKind::kBalanced;
}

// Gives each of `items` a share of `total`. Sorting is needed only where a cap may be reached.
template <typename Weight, typename Cap, typename Give>
void ApportionInAnyOrder(std::span<const Index> items, Index total, const Weight& weight,
                         const Cap& cap, const Give& give) {
  const auto pressure = [&](Index item) { return weight(item) / static_cast<double>(cap(item)); };
  double sum = 0;
  double highest = 0;
  for (const Index item : items) {
    sum += weight(item);
    highest = std::max(highest, pressure(item));
  }
  if (highest * static_cast<double>(total) < 0.99 * sum) {
    Apportion(items, total, weight, cap, give);
    return;
  }
  Buffer<Index> sorted = Buffer<Index>::CopyOf(items);
  std::ranges::sort(sorted, {}, [&](Index item) { return std::pair(-pressure(item), item); });
  Apportion(sorted, total, weight, cap, give);
}

// Turns that follow the golden ratio spread any run of them evenly over the rows. How evenly is
// bounded by the terms of the continued fraction of stride / size (Niederreiter).
void MakeCycle(RowLayout::Subgroup& subgroup, Index steps_per_epoch) {
  const Index size = subgroup.size();
  subgroup.stride =
      std::max<Index>(1, std::llround(0.6180339887498949 * static_cast<double>(size)));
  while (std::gcd(subgroup.stride, size) != 1) ++subgroup.stride;
  Index terms = 1;
  for (Index a = size, b = subgroup.stride; b != 0; a = std::exchange(b, a % b)) terms += a / b;
  const auto slots =
      static_cast<Index>(__int128_t{subgroup.end - subgroup.start} * steps_per_epoch / kUnit);
  subgroup.slack += std::min(2 * terms, slots % size + 1);
}

// Lays out the quotas and the subgroups of rows that are sorted by source and then by class.
class SubgroupMaker {
 public:
  SubgroupMaker(const SamplerSetup& setup, Rows rows) : setup_(setup), rows_(rows) {
    const Attribute* sources = setup.target.sources();
    sources_ =
        RunsOf(rows, [&](Index row) { return sources == nullptr ? 0 : sources->codes[row]; });
  }

  // Returns the lengths, by row, of the rows that are in no cycle.
  Buffer<Index> Fill(RowLayout& layout) && {
    const std::vector<Index> rates = SourceRates();
    std::vector<Index> quota_subgroups;
    for (size_t source = 0; source < sources_.size(); ++source) {
      quota_subgroups.push_back(std::ssize(subgroups_));
      AddSubgroups(sources_[source], rates[source]);
    }
    quota_subgroups.push_back(std::ssize(subgroups_));
    layout.subgroups = Buffer<RowLayout::Subgroup>::CopyOf(subgroups_);
    layout.quota_subgroups = Buffer<Index>::CopyOf(quota_subgroups);
    return std::move(lengths_);
  }

 private:
  double MassOf(Rows rows) const {
    long double mass = 0;
    for (const Index row : rows) mass += setup_.target.Probability(row);
    return static_cast<double>(mass);
  }

  // A share that is a whole number of rows is kept exactly, whatever its rounding in binary.
  std::vector<Index> SourceRates() const {
    const Index size = setup_.spec.batch_size;
    std::vector<double> masses(sources_.size());
    std::ranges::transform(sources_, masses.begin(), [&](Rows rows) { return MassOf(rows); });
    const long double total = std::accumulate(masses.begin(), masses.end(), 0.0L);
    std::vector<Index> rates;
    for (size_t i = 0; i < sources_.size(); ++i) {
      auto rate = static_cast<double>(size * masses[i] / total);
      if (std::abs(rate - std::round(rate)) < 1e-9) rate = std::round(rate);
      if (rate > static_cast<double>(sources_[i].size())) RefuseSmallSource(sources_[i], rate);
      rates.push_back(std::max<Index>(std::ssize(sources_[i]), std::llround(rate * kUnit)));
    }
    // What rounding has left over goes where it is farthest from changing a count.
    const Index missing = size * kUnit - std::reduce(rates.begin(), rates.end());
    const auto room = [&](Index i) {
      const Index spare = missing > 0 ? std::min(std::ssize(sources_[i]), size) * kUnit - rates[i]
                                      : rates[i] - std::ssize(sources_[i]);
      return std::pair(spare >= std::abs(missing),
                       std::min(rates[i] % kUnit, kUnit - rates[i] % kUnit));
    };
    rates[std::ranges::max(Iota(std::ssize(rates)), {}, room)] += missing;
    return rates;
  }

  [[noreturn]] void RefuseSmallSource(Rows rows, double rate) const {
    const Attribute& sources = *setup_.target.sources();
    const bool by_mix = setup_.target.scope().shares != nullptr;
    Fail(Reason::kInvalidRequest, by_mix ? "mix" : "the target", " gives ",
         DescribeValue(sources, sources.codes[rows[0]]), " ", rate,
         " rows of each batch, and that source has only ", rows.size(),
         by_mix ? "; lower its share or the batch size"
                : "; lower the batch size, or give each source a share with mix");
  }

  void AddSubgroups(Rows source, Index rate) {
    const bool balanced = IsBalanced(setup_);
    const std::vector<Rows> parts =
        RunsOf(source, [&](Index row) { return balanced ? setup_.dataset->ClassOf(row) : 0; });
    std::vector<double> masses(parts.size());
    std::ranges::transform(parts, masses.begin(), [&](Rows rows) { return MassOf(rows); });
    std::vector<Index> rates(parts.size());
    ApportionInAnyOrder(
        Iota(std::ssize(parts)), rate, [&](Index i) { return masses[i]; },
        [&](Index i) { return __int128_t{kUnit} * parts[i].size(); },
        [&](Index i, Index share) { rates[i] = share; });
    for (size_t i = 0; i < parts.size(); ++i) AddSubgroup(parts[i], rates[i]);
  }

  void AddSubgroup(Rows rows, Index rate) {
    const Index first = rows.data() - rows_.data();
    const Index start = subgroups_.empty() ? 0 : subgroups_.back().end;
    // Each end of a range of rows is rounded to a slot.
    RowLayout::Subgroup& subgroup =
        subgroups_.emplace_back(first, first + std::ssize(rows), start, start + rate, 0, 2);
    const auto weight = [&](Index row) { return setup_.target.Probability(row); };
    if (std::ranges::adjacent_find(rows, std::not_equal_to(), weight) == rows.end()) {
      MakeCycle(subgroup, setup_.schedule.steps_per_epoch());
      return;
    }
    lengths_.Reserve(setup_.target.rows());
    ApportionInAnyOrder(
        rows, rate, weight, [](Index /*row*/) { return kUnit; },
        [&](Index row, Index length) { lengths_[row] = length; });
  }

  const SamplerSetup& setup_;
  Rows rows_;
  std::vector<Rows> sources_;
  std::vector<RowLayout::Subgroup> subgroups_;
  Buffer<Index> lengths_;
};

RowLayout BuildLayout(const SamplerSetup& setup, Stratify stratify, Computation& computation) {
  Buffer<Index> rows = setup.target.Support();
  const auto sort_by = [&](const Attribute* attribute) {
    computation.ThrowIfCancelled();
    if (attribute != nullptr) SortByCode(rows, attribute->codes, attribute->value_count());
  };
  if (stratify == Stratify::kYes) sort_by(setup.length);
  if (IsBalanced(setup)) sort_by(&setup.dataset->label_attribute);
  sort_by(setup.target.sources());

  RowLayout layout;
  const Buffer<Index> lengths = SubgroupMaker(setup, rows).Fill(layout);
  if (stratify == Stratify::kNo) {
    MakeBucketsOfQuotas(layout);
  } else {
    // Without sources, each class gets its share of every step.
    if (setup.target.sources() == nullptr)
      layout.quota_subgroups = Iota(layout.subgroups.size() + 1);
    ArrangeBuckets(setup, lengths, rows, layout, computation);
  }
  layout.order = Buffer<int32_t>(rows.size());
  std::ranges::copy(rows, layout.order.data());
  if (lengths.empty()) return layout;
  layout.ends = Buffer<Index>(rows.size());
  for (const RowLayout::Subgroup& subgroup : layout.subgroups) {
    Index end = subgroup.start;
    for (Index i = subgroup.first; i < subgroup.last; ++i) layout.ends[i] = end += lengths[rows[i]];
  }
  return layout;
}

}  // namespace

Inputs RowLayout::InputsOf(const SamplerSetup& setup, Stratify stratify) {
  Inputs counts(setup.target, setup.spec.batch_size, setup.target.sources(), IsBalanced(setup));
  if (stratify == Stratify::kNo) return counts;
  return {counts, setup.length, StrataFollowClasses(setup),
          setup.optional_kernel ? setup.kernel().embedding().id() : std::string()};
}

std::shared_ptr<const RowLayout> RowLayout::Of(const SamplerSetup& setup, Stratify stratify,
                                               Computation& computation) {
  return computation.Share(InputsOf(setup, stratify),
                           [&] { return BuildLayout(setup, stratify, computation); });
}

Index RowLayout::QuotaAt(Index position) const {
  const auto first_position = [&](Index subgroup) { return subgroups[subgroup].first; };
  const auto firsts = quota_subgroups.Slice(0, quota_count());
  return std::ranges::upper_bound(firsts, position, {}, first_position) - firsts.begin() - 1;
}

int32_t RowLayout::BucketAt(Index position) const {
  return static_cast<int32_t>(std::ranges::upper_bound(bucket_starts, position) -
                              bucket_starts.begin() - 1);
}

Buffer<double> RowLayout::Marginals(Index rows) const {
  Buffer<double> marginals(rows);
  ForEachRow(1, [&](const Subgroup& /*subgroup*/, Index position, Times times) {
    marginals[order[position]] = times.expected;
  });
  return marginals;
}

RowLayout::Times RowLayout::TimesOf(const Subgroup& subgroup, Index position,
                                    Index steps_per_epoch) const {
  const bool cycle = subgroup.stride != 0;
  const __int128_t length =
      cycle ? subgroup.end - subgroup.start : ends[position] - StartOf(subgroup, position);
  const __int128_t slots = length * steps_per_epoch;
  const __int128_t each = __int128_t{kUnit} * (cycle ? subgroup.size() : 1);
  return {static_cast<Index>(slots / each), static_cast<Index>((slots + each - 1) / each),
          static_cast<double>(slots) / static_cast<double>(each)};
}

}  // namespace varibatch
