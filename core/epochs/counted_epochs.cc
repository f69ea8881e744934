#include "core/epochs/counted_epochs.h"

#include "absl/container/flat_hash_set.h"
#include "core/base/error.h"
#include "core/epochs/deal/row_counts.h"
#include "core/epochs/distinct/frequent_values.h"
#include "core/epochs/distinct/separate_values.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

void MarkFilled(std::span<const Index> positions, EpochTable& table) {
  if (positions.empty()) return;
  absl::flat_hash_set<Index> unmarked(positions.begin(), positions.end());
  for (uint32_t& entry : table.entries) {
    if (unmarked.erase(entry) > 0) entry |= EpochTable::kFilled;
  }
}

class CountedDeal final : public Deal {
 public:
  CountedDeal(const SamplerSetup& setup, Stratify stratify, std::shared_ptr<const Seating> seating,
              Computation& computation)
      : distinct_(setup.distinct),
        schedule_(setup.schedule),
        rows_(setup.target.rows()),
        promises_turns_(setup.target.sources() != nullptr ||
                        setup.spec.target.kind == TargetKind::kBalanced),
        layout_(RowLayout::Of(setup, stratify, computation)) {
    if (!distinct_.empty())
      CheckDistinct(setup, {RowLayout::InputsOf(setup, stratify), distinct_}, computation);
    // Only now, since the trial needs none.
    seating_ = std::move(seating);
  }

  void Draw(const DrawContext& context, Batches& batches,
            std::span<int32_t> buckets) const override {
    schedule_.ForEachEpoch(batches.steps, [&](Index epoch, StepRange steps) {
      const auto table = context.ShareAmongSteps(epoch, [&] { return Tabulate(context, epoch); });
      // Separating values treats the table's batches in order, so the steps take them in another.
      const Permutation order(schedule_.steps_per_epoch(), context.sequence().Fork(2).Fork(epoch));
      for (Index step = steps.first; step < steps.last; ++step) {
        const Index dealt = order(schedule_.PlaceInEpoch(step));
        const std::span<Index> positions = batches.Rows(step);
        auto own = positions.begin();
        auto filled = positions.end();
        Index count = 0;
        for (Index place = 0; place < batches.batch_size; ++place) {
          const uint32_t entry = table->At(dealt, place);
          const bool is_filled = (entry & EpochTable::kFilled) != 0;
          *(is_filled && !seating_ ? --filled : own++) = EpochTable::PositionOf(entry);
          count += is_filled ? 1 : 0;
        }
        batches.filled[step - batches.steps.first] = count;
      }
    });
    for (size_t i = 0; i < buckets.size(); ++i) buckets[i] = layout_->BucketAt(batches.indices[i]);
    for (Index& index : batches.indices) index = layout_->order[index];
  }

  Buffer<double> Marginals() const override { return layout_->Marginals(rows_); }

  // Two tables, and while one is made, its counts or its values, and some values for each step.
  Index epoch_bytes() const override {
    const Index arrays = 2 + std::max<Index>(1, std::ssize(distinct_));
    const Index slots = schedule_.steps_per_epoch() * schedule_.batch_size();
    return (arrays * slots + std::max<Index>(0, layout_->order.size() - slots) +
            8 * schedule_.steps_per_epoch()) *
               Index{sizeof(uint32_t)} +
           (seating_ ? seating_->bytes() : 0);
  }

  // Relieving a frequent value shifts rows from stratum to stratum.
  std::span<const double> LengthBounds() const override {
    return frequent_ && !frequent_->empty() ? std::span<const double>() : layout_->length_bounds;
  }

 private:
  EpochTable DealSlots(const DrawContext& context, Index epoch, const Random& random) const {
    Buffer<int32_t> counts = CountEpoch(*layout_, schedule_, context.sequence().Fork(3), epoch);
    std::vector<Index> out_of_turn;
    if (frequent_) out_of_turn = frequent_->Relieve(*layout_, distinct_, random.Fork(0), counts);
    EpochTable table(*layout_, schedule_, counts, random.Fork(1), context);
    if (seating_) seating_->Arrange(random.Fork(3), context, table);
    if (promises_turns_) MarkFilled(out_of_turn, table);
    return table;
  }

  EpochTable Tabulate(const DrawContext& context, Index epoch) const {
    const Random random = context.sequence().Fork(0).Fork(epoch);
    EpochTable table = DealSlots(context, epoch, random);
    if (frequent_) SeparateValues(*layout_, distinct_, random.Fork(2), context, table);
    return table;
  }

  void CheckDistinct(const SamplerSetup& setup, const Inputs& inputs, Computation& computation) {
    frequent_ =
        computation.Share(inputs, [&] { return FrequentValues(*layout_, distinct_, schedule_); });
    if (frequent_->empty() && distinct_.size() == 1) return;
    // Success is not certain here, so an epoch is tried before any step is promised.
    struct Trial {
      bool fills;
    };
    const auto trial = computation.Share(inputs, [&] {
      EpochCache reserved(epoch_bytes());
      const CancellationCheck check = [&] { computation.ThrowIfCancelled(); };
      const EpochTable table = Tabulate({Random(0), reserved, check}, 0);
      return Trial{std::ranges::max(table.entries) >= EpochTable::kFilled};
    });
    if (setup.spec.weights == Weighting::kUnbiased &&
        (trial->fills || frequent_->bends_marginals())) {
      Fail(Reason::kNoUnbiasedWeights,
           "no weights are unbiased, because some values of distinct are so frequent that their "
           "rows must give way to others; use a smaller batch, or leave weights out");
    }
  }

  DistinctAttributes distinct_;
  Schedule schedule_;
  Index rows_;
  // Sources and balanced classes are used up in turn, so a row that comes out of turn is filled.
  bool promises_turns_;
  std::shared_ptr<const RowLayout> layout_;
  // Null without distinct values.
  std::shared_ptr<const FrequentValues> frequent_;
  std::shared_ptr<const Seating> seating_;
};

}  // namespace

DealPointer DealByCounts(const SamplerSetup& setup, Stratify stratify,
                         std::shared_ptr<const Seating> seating, Computation& computation) {
  return std::make_shared<CountedDeal>(setup, stratify, std::move(seating), computation);
}

}  // namespace varibatch
