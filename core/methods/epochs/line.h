#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "core/plan/apportion.h"
#include "core/plan/sampler.h"

namespace varibatch {

enum class Stratify : bool { kNo, kYes };

// The drawable rows laid end to end, each as long as its probability of being in a batch, so that
// the line is k units long. An epoch of L steps stretches it to k * L slots. Ranges of it nest:
//
//   a band   is a source, or else with strata a class of `balanced`, or else everything. Each step
//            gets the band's share of the batch, to within a row.
//   a cell   is a band's rows of one class of `balanced`, or else the band. If its rows are equally
//            likely it is a cycle, which is used up before any of them comes again.
//   a block  is a cell's rows in one range of lengths, shortest first, or else the cell. Without
//            strata it is a whole band.
//
// A band's slots are dealt in lanes of L, one slot to each step. Lanes are counted back from the
// band's end, so only the first can be short. The lanes are the strata.
struct Line {
  struct Cell {
    Index size() const { return last - first; }

    // Its positions, and its ends on the line.
    Index first;
    Index last;
    Index start;
    Index end;
    // For a cycle: row i has the turn i * stride mod size. 0 if the rows' lengths differ.
    Index stride;
    // The most by which an epoch's slots for the cell's last so many rows miss their expectation.
    Index slack;
  };
  // How often a row comes in an epoch.
  struct Times {
    Index least;
    Index most;
    double expected;
  };

  static std::shared_ptr<const Line> Of(const SamplerSetup& setup, Stratify stratify, Job& job);
  static Inputs InputsOf(const SamplerSetup& setup, Stratify stratify);

  Index band_count() const { return band_cells.size() - 1; }
  std::span<const Cell> CellsOf(Index band) const {
    return cells.Slice(band_cells[band], band_cells[band + 1]);
  }
  Index BandAt(Index position) const;
  int32_t BlockAt(Index position) const;
  // Where a row of a cell that is no cycle begins.
  Index StartOf(const Cell& cell, Index position) const {
    return position == cell.first ? cell.start : ends[position - 1];
  }
  Times TimesOf(const Cell& cell, Index position, Index steps_per_epoch) const;
  // For each of the dataset's `rows`, its probability of being in a batch.
  Buffer<double> Marginals(Index rows) const;

  // Calls visit(cell, position, times) for each position in turn.
  template <typename Visit>
  void ForEachRow(Index steps_per_epoch, const Visit& visit) const {
    for (const Cell& cell : cells) {
      Times times{};
      for (Index position = cell.first; position < cell.last; ++position) {
        if (position == cell.first || cell.stride == 0)
          times = TimesOf(cell, position, steps_per_epoch);
        visit(cell, position, times);
      }
    }
  }

  auto Fields() {
    return std::tie(order, ends, cells, band_cells, block_starts, block_longest, length_bounds,
                    shuffled);
  }

  // By position: its row, and where that ends. The latter is empty if every cell is a cycle.
  Buffer<int32_t> order;
  Buffer<Index> ends;
  Buffer<Cell> cells;
  // By band, and once more: its first cell.
  Buffer<Index> band_cells;
  // By block, and once more: its first position.
  Buffer<int32_t> block_starts;
  // By block: its greatest length, or 0 if blocks do not follow lengths.
  Buffer<double> block_longest;
  // As Sampler::LengthBounds.
  Buffer<double> length_bounds;
  // The order within a block means nothing, so each epoch shuffles it.
  bool shuffled = false;
};

}  // namespace varibatch
