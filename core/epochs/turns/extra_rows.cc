#include "core/epochs/turns/extra_rows.h"

#include <vector>

namespace varibatch {
namespace {

constexpr double kClassesFirst = 16;

class Spreader {
 public:
  Spreader(std::span<const ExtraRows> subgroups, Index steps, Random random,
           const DrawContext& context)
      : subgroups_(subgroups), context_(context), next_(subgroups.size()) {
    int32_t labels = 0;
    Index total = 0;
    for (int32_t i = 0; i < std::ssize(subgroups); ++i) {
      next_[i] = std::exchange(total, total + subgroups[i].count);
      labels = std::max(labels, subgroups[i].label + 1);
      // As if the count had begun at a random time.
      const auto lead = static_cast<float>(random.Unit() - 0.5);
      if (subgroups[i].count > 0) shares_.push_back({i, subgroups[i].count, lead, lead});
    }
    class_errors_.resize(labels);
    steps_ = Buffer<int32_t>::Reserved(total);
    Spread(0, steps, 0);
    Rotate(random.Below(steps), steps);
  }

  Buffer<int32_t> steps() && { return std::move(steps_); }

 private:
  // A subgroup's extra rows in some steps, and how far its count is ahead before and after them.
  struct Share {
    int32_t subgroup;
    int32_t count;
    float lead_before;
    float lead_after;
  };
  // Its rows in the first half, and a fraction of one, in parts of the number of steps.
  struct Half {
    Index whole;
    Index fraction;
    double lead;
    int32_t label;
  };

  // Halving favours some steps. After this, each is as likely as any other to have an extra row.
  void Rotate(Index by, Index steps) {
    for (size_t i = 0; i < subgroups_.size(); ++i) {
      const std::span<int32_t> own = steps_.Slice(next_[i] - subgroups_[i].count, next_[i]);
      std::ranges::rotate(own, std::ranges::lower_bound(own, steps - by));
      for (int32_t& step : own) step = static_cast<int32_t>((step + by) % steps);
    }
  }

  // The shares from `from` on are those of these steps. It removes them.
  void Spread(Index first, Index count, size_t from) {
    if (count == 1 || from == shares_.size()) {
      for (const Share& share : std::span(shares_).subspan(from)) {
        steps_[next_[share.subgroup]++] = static_cast<int32_t>(first);
      }
      shares_.resize(from);
      return;
    }
    if (count > 64) context_.ThrowIfCancelled();
    const Index early = count / 2;
    Halve(std::span(shares_).subspan(from), early, count);
    earlier_.clear();
    size_t middle = from;
    for (size_t i = 0; i < halves_.size(); ++i) {
      const Share share = shares_[from + i];
      const auto whole = static_cast<int32_t>(halves_[i].whole);
      const auto lead = static_cast<float>(halves_[i].lead);
      if (whole > 0) earlier_.push_back({share.subgroup, whole, share.lead_before, lead});
      if (whole == share.count) continue;
      shares_[middle++] = {share.subgroup, share.count - whole, lead, share.lead_after};
    }
    shares_.resize(middle);
    shares_.insert(shares_.end(), earlier_.begin(), earlier_.end());
    Spread(first, early, middle);
    Spread(first + early, count - early, from);
  }

  void Halve(std::span<const Share> shares, Index early, Index count) {
    halves_.resize(shares.size());
    parts_ = count;
    const double weight = static_cast<double>(early) / static_cast<double>(count);
    for (size_t i = 0; i < shares.size(); ++i) {
      const Share& share = shares[i];
      const int32_t label = subgroups_[share.subgroup].label;
      halves_[i] = {share.count * early / count, share.count * early % count,
                    share.lead_before + weight * (share.lead_after - share.lead_before), label};
      if (label >= 0) class_errors_[label] = 0;
    }
    Half* of_all = nullptr;
    Half* of_source = nullptr;
    for (size_t i = 0; i < shares.size(); ++i) {
      of_source = Pool(of_source, &halves_[i]);
      const auto source_at = [&](size_t at) { return subgroups_[shares[at].subgroup].source; };
      if (i + 1 < shares.size() && source_at(i + 1) == source_at(i)) continue;
      of_all = Pool(of_all, std::exchange(of_source, nullptr));
    }
  }

  // Returns the one that still has a fraction, if either has.
  Half* Pool(Half* a, Half* b) {
    if (b == nullptr || b->fraction == 0) return a;
    if (a == nullptr) return b;
    const Index to_a = std::min(parts_ - a->fraction, b->fraction);
    const Index to_b = std::min(parts_ - b->fraction, a->fraction);
    const Index moved = Cost(*a, *b, to_a) <= Cost(*b, *a, to_b) ? to_a : -to_b;
    Add(*a, moved);
    Add(*b, -moved);
    if (a->fraction > 0) return a;
    return b->fraction > 0 ? b : nullptr;
  }

  // How much the squared errors grow.
  double Cost(const Half& gainer, const Half& loser, Index moved) const {
    const double rows = static_cast<double>(moved) / static_cast<double>(parts_);
    double cost = rows * (gainer.lead - loser.lead + rows);
    if (gainer.label != loser.label) {
      cost +=
          kClassesFirst * rows * (class_errors_[gainer.label] - class_errors_[loser.label] + rows);
    }
    return cost;
  }

  void Add(Half& half, Index moved) {
    const double rows = static_cast<double>(moved) / static_cast<double>(parts_);
    half.lead += rows;
    if (half.label >= 0) class_errors_[half.label] += rows;
    half.fraction += moved;
    if (half.fraction < parts_) return;
    half.fraction = 0;
    ++half.whole;
  }

  std::span<const ExtraRows> subgroups_;
  const DrawContext& context_;
  std::vector<Index> next_;
  Buffer<int32_t> steps_;
  // A stack, with the earliest steps' on top.
  std::vector<Share> shares_;
  std::vector<Share> earlier_;
  std::vector<Half> halves_;
  std::vector<double> class_errors_;
  Index parts_ = 1;
};

}  // namespace

Buffer<int32_t> SpreadExtraRows(std::span<const ExtraRows> subgroups, Index steps, Random random,
                                const DrawContext& context) {
  return Spreader(subgroups, steps, random, context).steps();
}

}  // namespace varibatch
