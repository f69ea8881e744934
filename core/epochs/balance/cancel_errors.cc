#include "core/epochs/balance/cancel_errors.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "core/simd/vectors.h"

namespace varibatch {
namespace {

class Offsetter {
 public:
  explicit Offsetter(const GroupedPool& problem)
      : problem_(problem),
        width_(problem.sketch.dimensions()),
        mean_(width_),
        errors_(std::ssize(problem.rows) / problem.batch_size * width_) {
    Sketch::Room room;
    Index count = 0;
    for (const std::vector<Index>& group : problem.groups) count += std::ssize(group);
    for (const Index slot : std::views::join(problem.groups)) {
      AddScaled(problem.sketch.Row(problem.rows[slot], room), 1 / static_cast<float>(count), width_,
                mean_.data());
    }
    for (const Index slot : std::views::join(problem.groups)) AddRow(slot, ErrorOf(slot));
  }

  void Visit(std::span<const Index> group) {
    TakeOut(group);
    const Index count = std::ssize(shares_);
    products_.resize(count * count);
    for (Index a = 0; a < count; ++a) {
      for (Index b = 0; b < count; ++b) {
        if (shares_[a].size() != shares_[b].size()) continue;
        products_[a * count + b] = Dot(ErrorOf(shares_[a][0]), &sums_[b * width_], width_);
      }
    }
    held_.resize(count);
    std::iota(held_.begin(), held_.end(), 0);
    constexpr int kMostPasses = 4;
    for (int pass = 0; pass < kMostPasses && Improve(); ++pass) continue;
    for (Index a = 0; a < count; ++a)
      AddScaled(&sums_[held_[a] * width_], 1, width_, ErrorOf(shares_[a][0]));
  }

 private:
  float* ErrorOf(Index slot) { return &errors_[slot / problem_.batch_size * width_]; }

  void AddRow(Index slot, float* sum) const {
    Sketch::Room room;
    AddScaled(problem_.sketch.Row(problem_.rows[slot], room), 1, width_, sum);
    AddScaled(mean_.data(), -1, width_, sum);
  }

  // Finds the group's shares and their sums, and leaves in each batch's error only the rest.
  void TakeOut(std::span<const Index> group) {
    shares_.clear();
    while (!group.empty()) {
      const Index end = RoundUp(group[0] + 1, problem_.batch_size);
      shares_.push_back(group.first(std::ranges::lower_bound(group, end) - group.begin()));
      group = group.subspan(shares_.back().size());
    }
    sums_.assign(shares_.size() * width_, 0);
    for (size_t a = 0; a < shares_.size(); ++a) {
      for (const Index slot : shares_[a]) AddRow(slot, &sums_[a * width_]);
      AddScaled(&sums_[a * width_], -1, width_, ErrorOf(shares_[a][0]));
    }
  }

  // Each batch in turn makes its best swap. False if none did.
  bool Improve() {
    const Index count = std::ssize(shares_);
    const auto cost = [&](Index batch, Index holder) {
      return products_[batch * count + held_[holder]];
    };
    bool improved = false;
    for (Index a = 0; a < count; ++a) {
      Index best = -1;
      float least = 0;
      for (Index b = 0; b < count; ++b) {
        if (shares_[a].size() != shares_[b].size()) continue;
        if (const float change = (cost(a, b) - cost(a, a)) + (cost(b, a) - cost(b, b));
            change < least) {
          least = change;
          best = b;
        }
      }
      if (best < 0 || !problem_.swap(shares_[a], shares_[best])) continue;
      std::swap(held_[a], held_[best]);
      improved = true;
    }
    return improved;
  }

  const GroupedPool& problem_;
  Index width_;
  std::vector<float> mean_;
  // By batch: the sum of its rows in the groups, about their mean.
  std::vector<float> errors_;
  // Of the group in hand, by batch that has any of it: the places, and whose sum is now there.
  std::vector<std::span<const Index>> shares_;
  std::vector<Index> held_;
  std::vector<float> sums_;
  std::vector<float> products_;
};

}  // namespace

void CancelErrors(const GroupedPool& problem, const DrawContext& context) {
  constexpr int kSweeps = 2;
  Offsetter offsetter(problem);
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (const std::vector<Index>& group : problem.groups) {
      context.ThrowIfCancelled();
      offsetter.Visit(group);
    }
  }
}

}  // namespace varibatch
