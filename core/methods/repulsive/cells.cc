#include "core/methods/repulsive/cells.h"

#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "core/kernel/sketch.h"
#include "core/simd/arg_max.h"
#include "core/simd/permutation.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

// Euclidean geometry in the sketch, with the classes as far apart as the kernel holds them.
struct Geometry {
  Geometry(const Kernel& kernel, Computation& computation)
      : dataset(kernel.dataset()),
        sketch(Sketch::Of(kernel.embedding(), computation)),
        form(kernel.form()) {
    if (!form.gaussian) return;
    constexpr double kFarApart = 16;
    form = {false, 1, std::min(-std::log(form.other_class) / form.gain, kFarApart), 0};
  }

  Points<float> Gather(std::span<const Index> rows) const {
    Points<float> points(std::ssize(rows), sketch->dimensions());
    Sketch::Room room;
    for (Index i = 0; i < points.count(); ++i) {
      points.Set(i, sketch->Row(rows[i], room), dataset.ClassOf(rows[i]));
    }
    return points;
  }

  const Dataset& dataset;
  std::shared_ptr<const Sketch> sketch;
  KernelForm form;
};

// Each seed is drawn from a sample, in proportion to its squared distance from the seeds so far.
std::vector<Index> SpreadSeeds(const Geometry& geometry, const Target& target, Index most,
                               Computation& computation) {
  std::vector<Index> sample(std::min<Index>(target.support_size(), 16384));
  Permutation(target.support_size(), Random(0)).Fill(0, sample);
  for (Index& row : sample) row = target.SupportRow(row);
  const Points<float> points = geometry.Gather(sample);
  std::vector<float> own(points.count());
  for (Index i = 0; i < points.count(); ++i) own[i] = points.Diagonal(geometry.form, i);
  std::vector<float> nearest(points.count(), std::numeric_limits<float>::infinity());
  std::vector<float> values(points.padded());
  std::vector<double> cumulative(points.count());
  std::vector<Index> seeds;
  Random random(1);
  for (Index seed = 0;;) {
    computation.ThrowIfCancelled();
    seeds.push_back(sample[seed]);
    KernelRow(geometry.form, points, seed, values.data());
    double total = 0;
    for (Index i = 0; i < points.count(); ++i) {
      const float norms = own[i] + own[seed];
      const float squared = norms - 2 * values[i];
      // Less than this is the rounding error of a duplicate.
      nearest[i] = std::min(nearest[i], squared > 2e-6F * norms ? squared : 0);
      cumulative[i] = total += nearest[i];
    }
    if (total == 0 || std::ssize(seeds) == most) return seeds;
    seed = std::ranges::lower_bound(cumulative, (1 - random.Unit()) * total) - cumulative.begin();
  }
}

// By place in the support: the nearest seed.
Buffer<int32_t> Assign(const Geometry& geometry, const Target& target, Index most,
                       Computation& computation) {
  constexpr Index kRowsAtOnce = 32;
  Buffer<int32_t> cell_of(target.support_size());
  if (most >= cell_of.size()) {
    std::iota(cell_of.begin(), cell_of.end(), 0);
    return cell_of;
  }
  computation.RequireWork(80.0 * cell_of.size() * most, "use fewer cells");
  const Points<float> seeds = geometry.Gather(SpreadSeeds(geometry, target, most, computation));
  std::vector<float> offsets(seeds.padded(), -std::numeric_limits<float>::infinity());
  for (Index j = 0; j < seeds.count(); ++j) offsets[j] = -seeds.Diagonal(geometry.form, j);
  computation.ParallelFor("forming cells", cell_of.size(), 4096, [&](Index begin, Index end) {
    Buffer<float> values(kRowsAtOnce, seeds.padded());
    for (Index first = begin; first < end; first += kRowsAtOnce) {
      std::vector<Index> rows(std::min(kRowsAtOnce, end - first));
      for (Index i = 0; i < std::ssize(rows); ++i) rows[i] = target.SupportRow(first + i);
      const Points<float> points = geometry.Gather(rows);
      KernelRows(geometry.form, PointRange(points), PointRange(seeds), values.data());
      for (Index i = 0; i < points.count(); ++i) {
        cell_of[first + i] = static_cast<int32_t>(
            ArgMax(offsets.data(), 2, &values[i * seeds.padded()], seeds.padded()));
      }
    }
  });
  return cell_of;
}

// Judged on evenly spaced members of a large cell.
Index NearestToCentroid(const Sketch& sketch, std::span<const Index> members) {
  std::vector<Index> sample(std::min<size_t>(members.size(), 512));
  std::vector<float> centroid(sketch.dimensions());
  Sketch::Room room;
  for (size_t i = 0; i < sample.size(); ++i) {
    sample[i] = members[i * members.size() / sample.size()];
    AddScaled(sketch.Row(sample[i], room), 1 / static_cast<float>(sample.size()),
              sketch.dimensions(), centroid.data());
  }
  return std::ranges::min(sample, {}, [&](Index row) {
    return SquaredDistance(sketch.Row(row, room), centroid.data(), sketch.dimensions());
  });
}

}  // namespace

Cells Cells::Of(const Kernel& kernel, const Target& target, Index most, Computation& computation) {
  const Geometry geometry(kernel.ForDistances(computation), computation);
  const Buffer<int32_t> cell_of = Assign(geometry, target, most, computation);
  std::vector<Index> next(most + 1);
  for (const int32_t cell : cell_of) ++next[cell + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  // Equal starts are empty cells.
  std::vector<Index> starts;
  std::ranges::unique_copy(next, std::back_inserter(starts));

  const Index count = std::ssize(starts) - 1;
  Cells cells{Buffer<Index>(cell_of.size()), Buffer<Index>::CopyOf(starts),
              Buffer<double>(target.even() ? 0 : cell_of.size()), Buffer<Index>(count),
              Buffer<double>(count)};
  for (Index i = 0; i < cell_of.size(); ++i)
    cells.members[next[cell_of[i]]++] = target.SupportRow(i);
  for (Index cell = 0; cell < count; ++cell) {
    cells.cores[cell] = NearestToCentroid(*geometry.sketch, cells.Members(cell));
    for (Index i = starts[cell]; i < starts[cell + 1]; ++i) {
      cells.masses[cell] += target.Probability(cells.members[i]);
      if (!target.even()) cells.cumulative[i] = cells.masses[cell];
    }
  }
  return cells;
}

Index Cells::Draw(Index cell, Random& random) const {
  if (cumulative.empty()) return Members(cell)[random.Below(std::ssize(Members(cell)))];
  const double* found = std::upper_bound(
      &cumulative[starts[cell]], &cumulative[starts[cell + 1] - 1], random.Unit() * masses[cell]);
  return members[found - cumulative.data()];
}

}  // namespace varibatch
