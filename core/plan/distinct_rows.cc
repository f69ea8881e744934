#include "core/plan/distinct_rows.h"

#include "absl/container/flat_hash_set.h"
#include "core/base/error.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

[[noreturn]] void RefuseForFrequentValue(const Scope& scope, const Target& target, Index found,
                                         Index wanted) {
  std::string value;
  Index most = 0;
  for (const Attribute* attribute : scope.distinct) {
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

class DistinctSampler final : public Sampler {
 public:
  DistinctSampler(SamplerPointer inner, const SamplerSetup& setup)
      : inner_(std::move(inner)), scope_(setup.scope), target_(setup.target) {}

  void Draw(const DrawContext& context, Batches& batches) const override {
    inner_->Draw(context, batches);
    const Random sequence = context.sequence().Fork(~uint64_t{0});
    for (Index step = batches.steps.first; step < batches.steps.last; ++step) {
      context.ThrowIfCancelled();
      Random random = sequence.Fork(step);
      Index& filled = batches.filled[step - batches.steps.first];
      filled = batches.batch_size - KeepDistinct(scope_, target_, {}, random, batches.Rows(step),
                                                 batches.batch_size - filled);
    }
  }
  double work() const override { return inner_->work(); }
  std::optional<StepRange> PoolOf(Index step) const override { return inner_->PoolOf(step); }
  bool reaches_support() const override { return inner_->reaches_support(); }

 private:
  SamplerPointer inner_;
  Scope scope_;
  Target target_;
};

}  // namespace

Index KeepDistinct(const Scope& scope, const Target& target, std::span<const Index> given,
                   Random& random, std::span<Index> rows, Index own) {
  absl::flat_hash_set<std::pair<const Attribute*, int32_t>> held;
  const auto hold = [&](Index row) {
    for (const Attribute* attribute : scope.distinct)
      held.emplace(attribute, attribute->codes[row]);
  };
  Index count = 0;
  const auto offer = [&](Index row) {
    const auto repeats = [&](const Attribute* attribute) {
      return held.contains(std::pair(attribute, attribute->codes[row]));
    };
    if (std::ranges::any_of(scope.distinct, repeats)) return;
    hold(row);
    rows[count++] = row;
  };
  std::ranges::for_each(given, hold);
  std::ranges::for_each(rows.first(own), offer);
  const Index kept = count;
  std::ranges::for_each(rows.subspan(own), offer);
  const Permutation order(target.support_size(), Random(random.Bits()));
  for (Index i = 0; count < std::ssize(rows); ++i) {
    if (i == target.support_size()) RefuseForFrequentValue(scope, target, count, std::ssize(rows));
    offer(target.SupportRow(order(i)));
  }
  return kept;
}

SamplerPointer WithDistinctValues(SamplerPointer sampler, const SamplerSetup& setup) {
  // With one attribute, if one batch can be completed then all can.
  std::vector<Index> trial(setup.spec.batch_size, setup.target.SupportRow(0));
  Random random(0);
  KeepDistinct(setup.scope, setup.target, {}, random, trial, 0);
  return std::make_shared<DistinctSampler>(std::move(sampler), setup);
}

}  // namespace varibatch
