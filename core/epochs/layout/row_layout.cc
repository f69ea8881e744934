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
  subgroup.stride = GoldenStride(size);
  Index terms = 1;
  for (Index a = size, b = subgroup.stride; b != 0; a = std::exchange(b, a % b)) terms += a / b;
  const auto slots =
      static_cast<Index>(__int128_t{subgroup.end - subgroup.start} * steps_per_epoch / kUnit);
  subgroup.slack += std::min(2 * terms, slots % size + 1);
}

// Lays out the subgroups of rows that are sorted by source and then by class.
class SubgroupMaker {
 public:
  SubgroupMaker(const SamplerSetup& setup, Rows rows) : setup_(setup), rows_(rows) {
    const Attribute* sources = setup.target.sources();
    sources_ =
        RunsOf(rows, [&](Index row) { return sources == nullptr ? 0 : sources->codes[row]; });
  }

  // Returns the lengths, by row, of the rows that are in no cycle.
  Buffer<Index> Fill(RowLayout& layout) && {
    layout.phases = std::ssize(setup_.target.scope().PhaseStarts());
    std::vector<std::vector<Index>> rates(layout.phases);
    for (Index phase = 0; phase < layout.phases; ++phase) rates[phase] = SourceRates(phase);
    std::vector<std::vector<Index>> ends(layout.phases);
    for (size_t source = 0; source < sources_.size(); ++source) AddSubgroups(source, rates, ends);
    layout.subgroups = Buffer<RowLayout::Subgroup>::CopyOf(subgroups_);
    layout.phase_ends = Buffer<Index>(layout.phases, layout.subgroups.size());
    Index* next = layout.phase_ends.data();
    for (const std::vector<Index>& line : ends) next = std::ranges::copy(line, next).out;
    return std::move(lengths_);
  }

 private:
  double MassOf(Rows rows) const {
    long double mass = 0;
    for (const Index row : rows) mass += setup_.target.Probability(row);
    return static_cast<double>(mass);
  }

  // A share that is a whole number of rows is kept exactly, whatever its rounding in binary.
  std::vector<Index> SourceRates(Index phase) const {
    const Index size = setup_.spec.batch_size;
    std::vector<double> masses(sources_.size());
    const Scope& scope = setup_.target.scope();
    std::ranges::transform(sources_, masses.begin(), [&](Rows rows) {
      return scope.phases ? scope.SharesIn(phase)[scope.sources->codes[rows[0]]] : MassOf(rows);
    });
    const long double total = std::accumulate(masses.begin(), masses.end(), 0.0L);
    std::vector<Index> rates;
    for (size_t i = 0; i < sources_.size(); ++i) {
      auto rate = static_cast<double>(size * masses[i] / total);
      if (std::abs(rate - std::round(rate)) < 1e-9) rate = std::round(rate);
      if (has_single_sources_) RequireWholeBatch(sources_[i]);
      if (rate > static_cast<double>(sources_[i].size())) RefuseSmallSource(sources_[i], rate);
      const Index least = masses[i] > 0 ? std::ssize(sources_[i]) : 0;
      rates.push_back(std::max<Index>(least, std::llround(rate * kUnit)));
    }
    // What rounding has left over goes where it is farthest from changing a count.
    const Index missing = size * kUnit - std::reduce(rates.begin(), rates.end());
    const auto room = [&](Index i) {
      const Index spare = missing > 0 ? std::min(std::ssize(sources_[i]), size) * kUnit - rates[i]
                                      : rates[i] - std::ssize(sources_[i]);
      return std::pair(rates[i] > 0 && spare >= std::abs(missing),
                       std::min(rates[i] % kUnit, kUnit - rates[i] % kUnit));
    };
    rates[std::ranges::max(Iota(std::ssize(rates)), {}, room)] += missing;
    return rates;
  }

  void RequireWholeBatch(Rows rows) const {
    if (std::ssize(rows) >= setup_.spec.batch_size) return;
    const Attribute& sources = *setup_.target.sources();
    Fail(Reason::kInvalidRequest, "single_source needs ", setup_.spec.batch_size,
         " rows of each source, and ", DescribeValue(sources, sources.codes[rows[0]]), " has only ",
         rows.size(), "; use a smaller batch, or give that source a share of 0");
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

  // The rates are by phase and source. It adds to the ends on each phase's line.
  void AddSubgroups(size_t number, std::span<const std::vector<Index>> source_rates,
                    std::span<std::vector<Index>> ends) {
    const Rows source = sources_[number];
    const bool balanced = IsBalanced(setup_);
    const std::vector<Rows> parts =
        RunsOf(source, [&](Index row) { return balanced ? setup_.dataset->ClassOf(row) : 0; });
    std::vector<double> masses(parts.size());
    std::ranges::transform(parts, masses.begin(), [&](Rows rows) { return MassOf(rows); });
    std::vector<Index> highest(parts.size());
    for (size_t phase = 0; phase < ends.size(); ++phase) {
      std::vector<Index> rates(parts.size());
      if (const Index rate = source_rates[phase][number]; rate > 0) {
        ApportionInAnyOrder(
            Iota(std::ssize(parts)), rate, [&](Index i) { return masses[i]; },
            [&](Index i) { return __int128_t{kUnit} * parts[i].size(); },
            [&](Index i, Index share) { rates[i] = share; });
      }
      for (size_t i = 0; i < parts.size(); ++i) {
        ends[phase].push_back((ends[phase].empty() ? 0 : ends[phase].back()) + rates[i]);
        highest[i] = std::max(highest[i], rates[i]);
      }
    }
    const Index family =
        sources_.size() > 1 && parts.size() > 1 ? static_cast<Index>(number) + 1 : 0;
    for (size_t i = 0; i < parts.size(); ++i) AddSubgroup(parts[i], highest[i], family);
  }

  void AddSubgroup(Rows rows, Index rate, Index family) {
    const Index first = rows.data() - rows_.data();
    const Index start = subgroups_.empty() ? 0 : subgroups_.back().end;
    // Each end of a range of rows is rounded to a slot.
    RowLayout::Subgroup& subgroup = subgroups_.emplace_back(first, first + std::ssize(rows), start,
                                                            start + rate, 0, 2, 0, family);
    const auto weight = [&](Index row) { return setup_.target.Probability(row); };
    if (std::ranges::adjacent_find(rows, std::not_equal_to(), weight) == rows.end()) {
      MakeCycle(subgroup, setup_.schedule.steps_per_epoch());
      if (!setup_.takes_turns) return;
      subgroup.most_in_step = has_single_sources_ ? setup_.spec.batch_size : CeilDiv(rate, kUnit);
      return;
    }
    lengths_.Reserve(setup_.target.rows());
    ApportionInAnyOrder(
        rows, rate, weight, [](Index /*row*/) { return kUnit; },
        [&](Index row, Index length) { lengths_[row] = length; });
  }

  const SamplerSetup& setup_;
  bool has_single_sources_ = setup_.spec.options.Get(kSingleSource);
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
  ArrangeBuckets(setup, stratify, lengths, rows, layout, computation);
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
  Inputs counts(setup.target, setup.spec.batch_size, setup.target.sources(), IsBalanced(setup),
                setup.takes_turns, setup.target.scope().unit,
                setup.spec.options.Get(kSingleSource));
  if (stratify == Stratify::kNo) return counts;
  return {counts, setup.length, StrataFollowClasses(setup),
          setup.optional_kernel ? setup.kernel().embedding().id() : std::string()};
}

std::shared_ptr<const RowLayout> RowLayout::Of(const SamplerSetup& setup, Stratify stratify,
                                               Computation& computation) {
  return computation.Share(InputsOf(setup, stratify),
                           [&] { return BuildLayout(setup, stratify, computation); });
}

Index GoldenStride(Index size) {
  Index stride = std::max<Index>(1, std::llround(0.6180339887498949 * static_cast<double>(size)));
  while (std::gcd(stride, size) != 1) ++stride;
  return stride;
}

Index RowLayout::SubgroupAt(Index position) const {
  return std::ranges::upper_bound(subgroups, position, {}, &Subgroup::first) - subgroups.begin() -
         1;
}

void RowLayout::ShuffleBuckets(std::span<int32_t> positions, Random& random) const {
  while (shuffled && !positions.empty()) {
    const auto end = std::ranges::lower_bound(positions, bucket_starts[BucketAt(positions[0]) + 1]);
    random.Shuffle(std::span(positions.begin(), end));
    positions = {end, positions.end()};
  }
}

int32_t RowLayout::BucketAt(Index position) const {
  return static_cast<int32_t>(std::ranges::upper_bound(bucket_starts, position) -
                              bucket_starts.begin() - 1);
}

Buffer<double> RowLayout::Marginals(Index rows, Index phase) const {
  Buffer<double> marginals(rows);
  ForEachRow(1, [&](const Subgroup& subgroup, Index position, Times times) {
    const auto [start, end] = ExtentIn(phase, &subgroup - subgroups.data());
    const double part =
        static_cast<double>(end - start) / static_cast<double>(subgroup.end - subgroup.start);
    marginals[order[position]] = part * times.expected;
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
