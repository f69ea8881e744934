#include <gtest/gtest.h>

#include <map>

#include "core/data/signals.h"
#include "core/simd/vectors.h"
#include "tests/core/fixtures.h"
#include "tests/core/simd_targets.h"

namespace varibatch {
namespace {

struct Outcome {
  bool operator==(const Outcome&) const = default;

  std::string plan_id;
  std::vector<Index> indices;
  std::vector<float> weights;
  std::vector<double> mmd;
};

// Every method and every routine in core/simd: 70 columns exceed the sketch, and the large dataset
// has no conflict graph.
std::vector<Outcome> DrawEverything(Workshop& shop) {
  static const auto kSmall = Clusters(300, 70);
  static const auto kLarge = Clusters(16500, 70);
  std::vector<Outcome> outcomes;
  const auto draw = [&](const std::shared_ptr<const Dataset>& dataset, const SamplerSpec& spec) {
    const auto plan = PreparedPlan::Of(dataset, spec, {.report_mmd = true}, shop.computation);
    Batches batches = plan->Draw({5, 12});
    outcomes.push_back({plan->id(), batches.indices, batches.weights, batches.mmd});
  };
  for (const Method& method : Methods()) {
    if (method.make == nullptr) continue;
    SamplerSpec spec = Spec(method.name, 24);
    spec.weights = Weighting::kQuadrature;
    draw(kSmall, spec);
  }
  SamplerSpec flat = Spec("herded_epochs", 24);
  flat.target.kind = TargetKind::kFlat;
  flat.weights = Weighting::kUnbiased;
  draw(kSmall, flat);
  SamplerSpec fed = Spec("herded_epochs", 24);
  Buffer<uint8_t> reported(300);
  std::fill_n(reported.begin(), 200, 1);
  fed.signals = Signals::Create(
      {3}, Buffer<std::byte>::CopyOf(std::as_bytes(kSmall->features.values.Slice(0, 900))),
      std::move(reported));
  draw(kSmall, fed);
  draw(kLarge, Spec("neighbors", 40));
  draw(kLarge, Spec("herded_epochs", 120));
  draw(kLarge, Spec("poisson_disk", 40));
  return outcomes;
}

TEST(Reproducibility, EverySimdTargetGivesTheSameBatchesOrAnotherPlanId) {
  std::map<std::string_view, std::vector<Outcome>> by_arithmetic;
  for (const int64_t target : SimdTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    Workshop shop;
    const std::vector<Outcome> outcomes = DrawEverything(shop);
    const auto& first = by_arithmetic.try_emplace(ArithmeticName(), outcomes).first->second;
    EXPECT_TRUE(outcomes == first) << hwy::TargetName(target & -target);
  }
  hwy::SetSupportedTargetsForTest(0);
  // With and without fused multiply-add.
  EXPECT_LE(by_arithmetic.size(), 2);
  const auto& one = by_arithmetic.begin()->second;
  const auto& other = by_arithmetic.rbegin()->second;
  for (size_t i = 0; i < one.size(); ++i) {
    EXPECT_EQ(one[i].plan_id == other[i].plan_id, by_arithmetic.size() == 1) << i;
  }
  // Where no near tie decides, as with darts, even those two agree.
  EXPECT_EQ(one.back().indices, other.back().indices);
  EXPECT_NEAR(one.back().mmd[0], other.back().mmd[0], 1e-6);
}

TEST(Reproducibility, TheNumberOfThreadsChangesNothing) {
  Workshop alone(0);
  Workshop crowd(5);
  EXPECT_TRUE(DrawEverything(alone) == DrawEverything(crowd));
}

class MemoryStore final : public StructureStore {
 public:
  OwnedParts Load(const std::string& key) override {
    OwnedParts parts;
    for (const auto& part : saved_[key]) parts.push_back(Buffer<std::byte>::CopyOf(part));
    return parts;
  }
  void Save(const std::string& key, const Parts& parts, double /*build_seconds*/) override {
    for (const auto& part : parts) saved_[key].emplace_back(part.begin(), part.end());
    ++saves;
  }

  int saves = 0;

 private:
  std::map<std::string, std::vector<std::vector<std::byte>>> saved_;
};

TEST(Reproducibility, StoredStructuresGiveTheSameBatchesWithoutBeingRebuilt) {
  MemoryStore store;
  Workshop before(1, &store);
  const std::vector<Outcome> built = DrawEverything(before);
  const int saves = store.saves;
  EXPECT_GT(saves, 10);
  Workshop after(1, &store);
  EXPECT_TRUE(DrawEverything(after) == built);
  EXPECT_EQ(store.saves, saves);
}

}  // namespace
}  // namespace varibatch
