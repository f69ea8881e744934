#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "core/plan/apportion.h"
#include "core/plan/sampler.h"

namespace varibatch {

enum class Stratify : bool { kNo, kYes };

// The first stage of an epoch. The drawable rows are laid end to end on a line, each as long as its
// probability of being in a batch, so that the line is k units long. An epoch of L steps stretches
// it to k * L slots. Ranges of it nest:
//
//   a quota     is a source, or else with strata a class of `balanced`, or else everything. Each
//               step gets the quota's share of the batch, to within a row.
//   a subgroup  is a quota's rows of one class of `balanced`, or else the quota. If its rows are
//               equally likely it is a cycle, which is used up before any of them comes again.
//   a bucket    is a subgroup's rows in one range of lengths, shortest first, or else the subgroup.
//               Without strata it is a whole quota.
//
// A quota's slots are dealt in strata of L, one slot to each step. Strata are counted back from the
// quota's end, so only the first can be short.
struct RowLayout {
  struct Subgroup {
    Index size() const { return last - first; }

    // Its positions, and its ends on the line.
    Index first;
    Index last;
    Index start;
    Index end;
    // For a cycle: row i has the turn i * stride mod size. 0 if the rows' lengths differ.
    Index stride;
    // The most by which an epoch's slots for the subgroup's last so many rows miss their
    // expectation.
    Index slack;
  };
  // How often a row comes in an epoch.
  struct Times {
    Index least;
    Index most;
    double expected;
  };

  static std::shared_ptr<const RowLayout> Of(const SamplerSetup& setup, Stratify stratify,
                                             Computation& computation);
  static Inputs InputsOf(const SamplerSetup& setup, Stratify stratify);

  Index quota_count() const { return quota_subgroups.size() - 1; }
  std::span<const Subgroup> SubgroupsOf(Index quota) const {
    return subgroups.Slice(quota_subgroups[quota], quota_subgroups[quota + 1]);
  }
  Index QuotaAt(Index position) const;
  int32_t BucketAt(Index position) const;
  // Where a row of a subgroup that is no cycle begins.
  Index StartOf(const Subgroup& subgroup, Index position) const {
    return position == subgroup.first ? subgroup.start : ends[position - 1];
  }
  Times TimesOf(const Subgroup& subgroup, Index position, Index steps_per_epoch) const;
  // For each of the dataset's `rows`, its probability of being in a batch.
  Buffer<double> Marginals(Index rows) const;

  // Calls visit(subgroup, position, times) for each position in turn.
  template <typename Visit>
  void ForEachRow(Index steps_per_epoch, const Visit& visit) const {
    for (const Subgroup& subgroup : subgroups) {
      Times times{};
      for (Index position = subgroup.first; position < subgroup.last; ++position) {
        if (position == subgroup.first || subgroup.stride == 0)
          times = TimesOf(subgroup, position, steps_per_epoch);
        visit(subgroup, position, times);
      }
    }
  }

  auto Fields() {
    return std::tie(order, ends, subgroups, quota_subgroups, bucket_starts, bucket_longest,
                    length_bounds, shuffled);
  }

  // By position: its row, and where that ends. The latter is empty if every subgroup is a cycle.
  Buffer<int32_t> order;
  Buffer<Index> ends;
  Buffer<Subgroup> subgroups;
  // By quota, and once more: its first subgroup.
  Buffer<Index> quota_subgroups;
  // By bucket, and once more: its first position.
  Buffer<int32_t> bucket_starts;
  // By bucket: its greatest length, or 0 if buckets do not follow lengths.
  Buffer<double> bucket_longest;
  // As Sampler::LengthBounds.
  Buffer<double> length_bounds;
  // The order within a bucket means nothing, so each epoch shuffles it.
  bool shuffled = false;
};

}  // namespace varibatch
