#include "core/methods/coverage.h"

#include <algorithm>
#include <bit>
#include <queue>

#include "absl/container/flat_hash_set.h"
#include "core/methods/cover/cover_cell.h"
#include "core/methods/cover/cover_sample.h"
#include "core/methods/cover/cover_space.h"
#include "core/methods/greedy/greedy.h"

namespace varibatch {
namespace {

constexpr Index kCoverCellRows = 1024;

// The rows that were given or chosen, and what they rule out.
class Picks {
 public:
  Picks(const SamplerSetup& setup, const RowVectors& space, Index most)
      : setup_(setup), space_(space), points_(most, space.dimensions) {}

  const std::vector<Index>& rows() const { return rows_; }
  Index count() const { return std::ssize(rows_); }
  bool is_full() const { return count() == points_.count(); }
  const Points<float>& points() const { return points_; }

  bool Allow(Index row) const {
    for (Index i = 0; i < std::ssize(setup_.distinct); ++i) {
      if (values_.contains(ValueKey(setup_.distinct, i, row))) return false;
    }
    return !taken_.contains(row);
  }

  void Add(Index row) {
    Sketch::Room coordinates;
    space_.get(row, coordinates.data());
    points_.Set(count(), coordinates.data(), setup_.dataset->ClassOf(row));
    rows_.push_back(row);
    taken_.insert(row);
    for (Index i = 0; i < std::ssize(setup_.distinct); ++i)
      values_.insert(ValueKey(setup_.distinct, i, row));
  }

 private:
  const SamplerSetup& setup_;
  const RowVectors& space_;
  Points<float> points_;
  std::vector<Index> rows_;
  absl::flat_hash_set<Index> taken_;
  absl::flat_hash_set<Index> values_;
};

Index SampleSize(Index picks, Index support) {
  constexpr Index kRowsForPick = 32;
  // Past the first picks, one large sample costs no more than three doublings, and chooses better.
  constexpr Index kFirstPicks = 64;
  constexpr Index kLargeSample = 16384;
  const auto next_doubling = static_cast<Index>(std::bit_ceil(static_cast<size_t>(picks + 1)));
  const Index least = picks < kFirstPicks ? kCoverCellRows : kLargeSample;
  return std::min(support, std::max(least, kRowsForPick * next_doubling));
}

struct Offer {
  bool operator<(const Offer& other) const {
    return gain != other.gain ? gain < other.gain : place > other.place;
  }

  // At most this now, and just this if its cell has not changed since.
  float gain;
  int32_t place;
  int32_t cell_changes;
};

// Picks from a sample of `size` rows until the picks call for a larger one, or none of it is of
// use.
void PickFromSample(const SamplerSetup& setup, const RowVectors& space, Index size, Picks& picks,
                    Computation& computation) {
  const Index support = setup.target.support_size();
  const CoverSample sample(setup, space, size, kCoverCellRows, computation);
  std::vector<std::optional<CoverCell>> cells(sample.cells());
  // About size / picks rows are nearer to a row than its nearest pick is.
  const Index width = RoundUp(sample.Start(1), Panels<float>::kWidth);
  const Index room = (std::min(width, 32 + size / (picks.count() + 1)) + 1) * width;
  // All cells' in one piece, which gets huge pages.
  Buffer<int32_t> places(sample.cells(), room);
  Buffer<float> values(sample.cells(), room);
  Buffer<float> gains(size);
  computation.ParallelFor("comparing rows", sample.cells(), 1, [&](Index cell, Index /*last*/) {
    const CoverCell::LinkRoom own{places.Slice(cell * room, (cell + 1) * room),
                                  values.Slice(cell * room, (cell + 1) * room)};
    CoverCell& made = cells[cell].emplace(setup.kernel().form(), sample.PointsOf(cell),
                                          sample.WeightsOf(cell), own);
    made.CatchUp(picks.points(), picks.count(), nullptr);
    made.FirstGains(gains.Slice(sample.Start(cell), sample.Start(cell + 1)));
  });
  std::vector<int32_t> changes(sample.cells());
  std::vector<Offer> all(size);
  for (int32_t place = 0; place < size; ++place) all[place] = {gains[place], place, 0};
  std::priority_queue<Offer> offers({}, std::move(all));
  while (!offers.empty() && !picks.is_full() && SampleSize(picks.count(), support) <= size) {
    const auto [gain, place, cell_changes] = offers.top();
    const Index number = sample.CellOf(place);
    CoverCell& cell = *cells[number];
    if (cell_changes < changes[number]) {
      offers.pop();
      offers.push({cell.Gain(place - sample.Start(number)), place, changes[number]});
    } else if (!picks.Allow(sample.RowAt(place))) {
      offers.pop();
    } else if (cell.known() < picks.count()) {
      computation.ThrowIfCancelled();
      // Put off until now, so that it takes many picks in one product.
      if (cell.CatchUp(picks.points(), picks.count(), &computation.helpers())) ++changes[number];
    } else {
      // Only copies of the picks are left here, and a larger sample may have other rows.
      constexpr float kNoGain = 1e-4F;
      if (gain < kNoGain && size < support) return;
      picks.Add(sample.RowAt(place));
      computation.set_progress({"choosing rows", 1.0 * picks.count() / picks.points().count()});
    }
  }
}

Selection SelectCover(const SamplerSetup& asked, std::span<const Index> given,
                      Computation& computation) {
  SamplerSetup setup = asked;
  setup.optional_kernel = asked.kernel().ForDistances(computation);
  const Index total = std::ssize(given) + setup.spec.batch_size;
  const Index support = setup.target.support_size();
  const RowVectors space = CoverSpace(setup, computation);
  Picks picks(setup, space, total);
  for (const Index row : given) picks.Add(row);
  for (Index size = 0; !picks.is_full() && size < support;) {
    size = std::max(SampleSize(picks.count(), support), std::min(support, 2 * size));
    const Index largest = std::max(size, SampleSize(total - 1, support));
    computation.RequireWork(
        2.0 * largest * space.dimensions * (setup.kernel().work() + total + kCoverCellRows),
        "select fewer rows, give fewer, or narrow rows");
    PickFromSample(setup, space, size, picks, computation);
  }
  Selection selection{{picks.rows().begin() + std::ssize(given), picks.rows().end()}, 0, {}};
  const Index own = std::ssize(selection.rows);
  selection.rows.resize(setup.spec.batch_size);
  selection.filled = CompleteSelection(setup, given, selection.rows, own, computation);
  return selection;
}

}  // namespace

Method CoverageMethod() {
  return {.name = "coverage", .bandwidth_factor = 0.5, .select = SelectCover};
}

}  // namespace varibatch
