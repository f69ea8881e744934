#include <gtest/gtest.h>

#include <set>

#include "core/base/error.h"
#include "core/estimate/marginals.h"
#include "core/prepare/parts.h"
#include "core/steps/shard.h"
#include "tests/core/fixtures.h"

namespace varibatch {
namespace {

Attribute RandomColumn(const std::string& name, Index rows,
                       const std::function<Index(Index)>& value) {
  std::vector<int64_t> values(rows);
  for (Index row = 0; row < rows; ++row) values[row] = value(row);
  return Attribute::OfIntegers(name, values);
}

// Rows that have only attributes, of which "length" has a long tail.
std::shared_ptr<const Dataset> RandomCorpus(Index rows, Index batch_size, Random& random) {
  const Index sources = 1 + random.Below(5);
  const Index questions = batch_size * (1 + random.Below(4));
  std::vector<Attribute> attributes;
  attributes.push_back(
      RandomColumn("source", rows, [&](Index) { return random.Below(1 + random.Below(sources)); }));
  attributes.push_back(RandomColumn("question", rows, [&](Index row) { return row % questions; }));
  attributes.push_back(
      RandomColumn("length", rows, [&](Index) { return 500 / (1 + random.Below(200)); }));
  std::vector<int64_t> labels(rows);
  for (int64_t& label : labels) label = random.Below(1 + random.Below(4));
  return Dataset::Create({rows, 0, {}}, Labels::From(labels), 0, std::move(attributes));
}

// Thousands of small jobs reach the corners of the lanes' arithmetic, which a socket is too slow
// for.
TEST(CountedEpochs, KeepTheirCountsValuesAndLengthBounds) {
  Random random(0);
  int accepted = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    SCOPED_TRACE(trial);
    const Index size = 1 + random.Below(24);
    const Index rows = size + random.Below(trial % 10 == 0 ? 5000 : 200);
    const auto dataset = RandomCorpus(rows, size, random);
    SamplerSpec spec = Spec(random.Below(4) == 0 ? "uniform" : "stratified", size);
    spec.seed = trial;
    spec.options.Set(kLength, "length");
    spec.options.Set(kMaxTokens, 500 + random.Below(500));
    if (random.Below(3) == 0) spec.options.Set(kDistinct, {"question"});
    if (random.Below(2) == 0) spec.options.Set(kMixBy, "source");
    if (const Index kind = random.Below(3); kind == 0) {
      spec.target.kind = TargetKind::kBalanced;
    } else if (kind == 1) {
      spec.target.kind = TargetKind::kCustom;
      for (Index row = 0; row < rows; ++row) spec.target.row_weights.push_back(random.Below(4));
    }
    Workshop shop(0);
    std::shared_ptr<const PreparedPlan> plan;
    try {
      plan = PreparedPlan::Of(dataset, spec, {.world_size = 1}, shop.computation);
    } catch (const Error& error) {
      ASSERT_EQ(error.reason(), Reason::kInvalidRequest) << error.what();
      continue;
    }
    ++accepted;
    const StepRange steps = plan->schedule().StepsOf(random.Below(Index{1} << 40));
    const Batches epoch = plan->Draw(steps);
    const auto& questions = dataset->FindAttribute("", "question").codes;
    RankSlicer slicer(epoch, {}, plan->micro_batches());
    for (Index step = steps.first; step < steps.last; ++step) {
      std::set<Index> held;
      for (const Index row : epoch.Rows(step))
        held.insert(spec.options.Find(kDistinct) ? questions[row] : row);
      ASSERT_EQ(std::ssize(held), size);
      // It throws if the bound on the lengths was wrong.
      ASSERT_EQ(slicer.At(step).part_ends.back(), size);
    }
    if (std::ranges::max(epoch.filled) > 0) continue;
    const auto marginals = plan->FindMarginals(shop.computation);
    for (Index row = 0; row < rows; ++row) {
      const double expected = marginals->Probability(row) * static_cast<double>(steps.size());
      ASSERT_LT(std::abs(std::ranges::count(epoch.indices, row) - expected), 1) << row;
    }
  }
  EXPECT_GT(accepted, 2000);
}

TEST(CountedEpochs, GoOnWhereTheEpochBeforeStoppedAtAnyEpoch) {
  std::vector<Attribute> attributes;
  attributes.push_back(RandomColumn("source", 100, [](Index row) { return row < 83 ? 0 : 1; }));
  const auto dataset = Dataset::Create({100, 0, {}}, {}, 0, std::move(attributes));
  SamplerSpec spec = Spec("uniform", 7);
  spec.options.Set(kMixBy, "source");
  spec.options.Set(kMix, {{"0", 0.37}, {"1", 0.63}});
  Workshop shop;
  const auto plan = PreparedPlan::Of(dataset, spec, {}, shop.computation);
  for (const Index first : {Index{0}, Index{12'345}, (kStepLimit >> 4) - 50}) {
    std::vector<Index> counts(100);
    for (Index epoch = first; epoch < first + 40; ++epoch) {
      for (const Index row : plan->Draw(plan->schedule().StepsOf(epoch)).indices) ++counts[row];
      for (const auto source : {std::span(counts).first(83), std::span(counts).subspan(83)}) {
        ASSERT_LE(std::ranges::max(source) - std::ranges::min(source), 1) << epoch;
      }
    }
  }
}

}  // namespace
}  // namespace varibatch
