#include "core/methods/cover/cover_cell.h"

#include <algorithm>
#include <atomic>
#include <limits>

#include "core/simd/exceeding.h"

namespace varibatch {
namespace {

constexpr Index kRowsAtOnce = Panels<float>::kWidth;

}  // namespace

CoverCell::CoverCell(const KernelForm& form, Points<float> points, Buffer<float> weights,
                     LinkRoom room)
    : form_(form),
      points_(std::move(points)),
      weights_(std::move(weights)),
      covered_(points_.padded()),
      links_(points_.count()),
      room_(room) {
  std::ranges::fill(covered_, std::numeric_limits<float>::infinity());
  // No similarity within the cell is lower.
  const auto reach = static_cast<float>(2 * form_.gain * std::ranges::max(points_.half_norms));
  std::ranges::fill(covered_.Slice(0, points_.count()),
                    form_.gaussian ? 0 : -2 * reach - static_cast<float>(form_.same_class));
}

void CoverCell::Similarities(const PointRange<float>& from, Index first, Index last,
                             float* out) const {
  const PointRange to(points_, first, last);
  KernelRows(form_, from, to, out);
  if (form_.gaussian) return;
  for (Index i = from.first; i < from.last; ++i) {
    const float half = from.points.Diagonal(form_, i) / 2;
    for (Index j = 0; j < to.padded(); ++j) *out++ -= half;
  }
}

bool CoverCell::CatchUp(const Points<float>& chosen, Index count, ThreadPool* helpers) {
  constexpr Index kColumns = 256;
  std::atomic<bool> has_changed = false;
  const auto update = [&](Index begin, Index end) {
    Buffer<float> values(std::min(kRowsAtOnce, count - known_), kColumns);
    for (Index first = begin; first < end; first += kColumns) {
      const Index width = std::min(kColumns, end - first);
      float* covered = &covered_[first];
      for (Index i = known_; i < count; i += kRowsAtOnce) {
        const PointRange some(chosen, i, std::min(count, i + kRowsAtOnce));
        Similarities(some, first, first + width, values.data());
        int rises = 0;
        for (Index r = 0; r < some.last - i; ++r) {
          const float* row = &values[r * width];
#pragma omp simd reduction(| : rises)
          for (Index j = 0; j < width; ++j) {
            rises |= static_cast<int>(row[j] > covered[j]);
            covered[j] = row[j] > covered[j] ? row[j] : covered[j];
          }
        }
        if (rises != 0) has_changed = true;
      }
    }
  };
  constexpr Index kWorthThreads = Index{1} << 23;
  const Index size = points_.padded();
  if (helpers != nullptr && (count - known_) * size * points_.panels.depth() > kWorthThreads) {
    helpers->ParallelFor(size, kColumns, update);
  } else {
    update(0, size);
  }
  known_ = count;
  return has_changed;
}

void CoverCell::FirstGains(std::span<float> gains) {
  Buffer<float> values(kRowsAtOnce, points_.padded());
  for (Index first = 0; first < points_.count(); first += kRowsAtOnce) {
    const PointRange some(points_, first, std::min(points_.count(), first + kRowsAtOnce));
    Similarities(some, 0, points_.count(), values.data());
    for (Index i = first; i < some.last; ++i)
      gains[i] = LinkAndSum(i, &values[(i - first) * points_.padded()]);
  }
}

float CoverCell::Gain(Index candidate) {
  if (Links& links = links_[candidate]; links.first >= 0)
    return PruneAndSum(&room_.places[links.first], &room_.values[links.first], links.count);
  std::vector<float> values(points_.padded());
  Similarities({points_, candidate, candidate + 1}, 0, points_.count(), values.data());
  return LinkAndSum(candidate, values.data());
}

float CoverCell::LinkAndSum(Index candidate, const float* similarities) {
  int32_t* places = &room_.places[linked_];
  float* values = &room_.values[linked_];
  Index count = ListExceeding(similarities, covered_.data(), points_.padded(), places, values);
  const float gain = PruneAndSum(places, values, count);
  if (linked_ + count + points_.padded() <= std::ssize(room_.places)) {
    links_[candidate] = {linked_, count};
    linked_ += count;
  }
  return gain;
}

float CoverCell::PruneAndSum(int32_t* places, float* values, Index& count) const {
  double sum = 0;
  Index kept = 0;
  for (Index i = 0; i < count; ++i) {
    const int32_t place = places[kept] = places[i];
    const float value = values[kept] = values[i];
    const float rise = std::max(0.0F, value - covered_[place]);
    sum += weights_[place] * rise;
    kept += rise > 0 ? 1 : 0;
  }
  count = kept;
  return static_cast<float>(sum);
}

}  // namespace varibatch
