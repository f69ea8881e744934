#include "core/methods/fill/distinct_rows.h"

#include "absl/container/flat_hash_set.h"
#include "core/base/error.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

[[noreturn]] void RefuseForFrequentValue(const DistinctAttributes& distinct, const Target& target,
                                         Index found, Index wanted) {
  std::string value;
  Index most = 0;
  for (const Attribute* attribute : distinct) {
    Buffer<int32_t> counts(attribute->value_count());
    for (Index i = 0; i < target.support_size(); ++i)
      ++counts[attribute->codes[target.SupportRow(i)]];
    const int32_t* top = std::ranges::max_element(counts);
    if (*top <= most) continue;
    most = *top;
    value = DescribeValue(*attribute, static_cast<int32_t>(top - counts.data()));
  }
  Fail(Reason::kInvalidRequest, "distinct leaves only ", found, " of the ", wanted,
       " rows asked for: ", value, " is in ", most, " rows; ask for fewer rows");
}

struct Completion {
  Index kept;
  Index found;
};

Completion TryToKeepDistinct(const DistinctAttributes& distinct, const Target& target,
                             std::span<const Index> given, Random& random, std::span<Index> rows,
                             Index own) {
  absl::flat_hash_set<Index> held;
  const auto hold = [&](Index row) {
    for (Index i = 0; i < std::ssize(distinct); ++i) held.insert(ValueKey(distinct, i, row));
  };
  Index count = 0;
  const auto offer = [&](Index row) {
    for (Index i = 0; i < std::ssize(distinct); ++i) {
      if (held.contains(ValueKey(distinct, i, row))) return;
    }
    hold(row);
    rows[count++] = row;
  };
  std::ranges::for_each(given, hold);
  std::ranges::for_each(rows.first(own), offer);
  const Index kept = count;
  std::ranges::for_each(rows.subspan(own), offer);
  const Permutation order(target.support_size(), Random(random.Bits()));
  for (Index i = 0; count < std::ssize(rows) && i < target.support_size(); ++i) {
    offer(target.SupportRow(order(i)));
  }
  return {kept, count};
}

// With one attribute the first try decides. With more, rows taken early can block all others.
std::vector<Index> FindDistinctBatch(const SamplerSetup& setup, Computation& computation) {
  constexpr double kMostRowsTried = 1e7;
  const Target& target = setup.target;
  const auto tries =
      static_cast<Index>(std::clamp(kMostRowsTried / target.support_size(), 1.0, 1000.0));
  std::vector<Index> rows(setup.spec.batch_size);
  Random random(0);
  Index most = 0;
  for (Index i = 0; i < (setup.distinct.size() == 1 ? 1 : tries); ++i) {
    computation.ThrowIfCancelled();
    std::ranges::fill(rows, target.SupportRow(random.Below(target.support_size())));
    most = std::max(most, TryToKeepDistinct(setup.distinct, target, {}, random, rows, 0).found);
    if (most == std::ssize(rows)) return rows;
  }
  RefuseForFrequentValue(setup.distinct, target, most, std::ssize(rows));
}

class DistinctSampler final : public Sampler {
 public:
  DistinctSampler(SamplerPointer inner, const SamplerSetup& setup, Computation& computation)
      : inner_(std::move(inner)),
        distinct_(setup.distinct),
        target_(setup.target),
        last_resort_(FindDistinctBatch(setup, computation)) {}

  void Draw(const DrawContext& context, Batches& batches) const override {
    inner_->Draw(context, batches);
    const Random sequence = context.sequence().Fork(~uint64_t{0});
    for (Index step = batches.steps.first; step < batches.steps.last; ++step) {
      context.ThrowIfCancelled();
      Random random = sequence.Fork(step);
      Index& filled = batches.filled[step - batches.steps.first];
      filled =
          batches.batch_size - Complete(random, batches.Rows(step), batches.batch_size - filled);
    }
  }
  double work() const override { return inner_->work(); }
  Index draw_bytes() const override {
    constexpr Index kForHeldValue = 56;
    return inner_->draw_bytes() + kForHeldValue * std::ssize(last_resort_) * std::ssize(distinct_);
  }
  std::optional<StepRange> PoolOf(Index step) const override { return inner_->PoolOf(step); }
  void Report(Approximation& approximation) const override { inner_->Report(approximation); }
  bool reaches_support() const override { return inner_->reaches_support(); }

 private:
  // Gives up more of the method's rows at each try. Returns how many it kept.
  Index Complete(Random& random, std::span<Index> rows, Index own) const {
    constexpr int kTries = 8;
    for (int i = 0; i < kTries; ++i) {
      const auto [kept, found] = TryToKeepDistinct(distinct_, target_, {}, random, rows, own);
      if (found == std::ssize(rows)) return kept;
      own = kept / 2;
      std::ranges::fill(
          rows.subspan(own),
          own > 0 ? rows[0] : target_.SupportRow(random.Below(target_.support_size())));
    }
    std::ranges::copy(last_resort_, rows.begin());
    return 0;
  }

  SamplerPointer inner_;
  DistinctAttributes distinct_;
  Target target_;
  std::vector<Index> last_resort_;
};

}  // namespace

Index KeepDistinct(const DistinctAttributes& distinct, const Target& target,
                   std::span<const Index> given, Random& random, std::span<Index> rows, Index own) {
  const auto [kept, found] = TryToKeepDistinct(distinct, target, given, random, rows, own);
  if (found < std::ssize(rows)) RefuseForFrequentValue(distinct, target, found, std::ssize(rows));
  return kept;
}

SamplerPointer WithDistinctValues(SamplerPointer sampler, const SamplerSetup& setup,
                                  Computation& computation) {
  return std::make_shared<DistinctSampler>(std::move(sampler), setup, computation);
}

}  // namespace varibatch
