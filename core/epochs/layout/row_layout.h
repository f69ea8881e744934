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
//   a subgroup  is the rows of one source and one class of `balanced`. Each step gets its share of
//               the batch, to within a row. If its rows are equally likely it is a cycle.
//   a bucket    is a subgroup's rows in one range of lengths and of mix_unit, shortest first.
//
// A subgroup's slots are dealt in strata, of which each step gets one slot. Strata are counted back
// from the subgroup's end, so only the first can be short.
//
// Where shares change, each phase has a line of its own. The subgroups here are then as long as
// they are in any phase.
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
    // For a cycle that takes turns: the most rows that it has in a step. Otherwise 0.
    Index most_in_step;
    // Positive and the same for the classes of one source among several, whose sum has a share to
    // keep too. Otherwise 0.
    Index family;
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

  // The subgroup's ends on a phase's line.
  std::pair<Index, Index> ExtentIn(Index phase, Index subgroup) const {
    const Index at = phase * subgroups.size() + subgroup;
    return {subgroup == 0 ? 0 : phase_ends[at - 1], phase_ends[at]};
  }
  Index SubgroupAt(Index position) const;
  int32_t BucketAt(Index position) const;
  // Shuffles rising positions within each bucket, if their order there means nothing.
  void ShuffleBuckets(std::span<int32_t> positions, Random& random) const;
  // Where a row of a subgroup that is no cycle begins.
  Index StartOf(const Subgroup& subgroup, Index position) const {
    return position == subgroup.first ? subgroup.start : ends[position - 1];
  }
  Times TimesOf(const Subgroup& subgroup, Index position, Index steps_per_epoch) const;
  // For each of the dataset's `rows`, its probability of being in a batch.
  Buffer<double> Marginals(Index rows, Index phase = 0) const;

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
    return std::tie(order, ends, subgroups, phase_ends, bucket_starts, bucket_longest,
                    length_bounds, shuffled, phases);
  }

  // By position: its row, and where that ends. The latter is empty if every subgroup is a cycle.
  Buffer<int32_t> order;
  Buffer<Index> ends;
  Buffer<Subgroup> subgroups;
  // By phase and subgroup.
  Buffer<Index> phase_ends;
  // By bucket, and once more: its first position.
  Buffer<int32_t> bucket_starts;
  // By bucket: its greatest length, or 0 if buckets do not follow lengths.
  Buffer<double> bucket_longest;
  // As Sampler::LengthBounds, unless the setup takes turns.
  Buffer<double> length_bounds;
  // The order within a bucket means nothing, so each epoch shuffles it.
  bool shuffled = false;
  Index phases = 1;
};

// Near the golden ratio of the size, and coprime to it. Steps of it spread any run of them evenly.
Index GoldenStride(Index size);

}  // namespace varibatch
