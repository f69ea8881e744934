#include "core/epochs/counted_epochs.h"

#include <numeric>

#include "core/epochs/deal/row_counts.h"
#include "core/epochs/distinct/check_distinct.h"
#include "core/epochs/turn_epochs.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

class CountedDeal final : public Deal {
 public:
  CountedDeal(const SamplerSetup& setup, Stratify stratify, std::shared_ptr<const Seating> seating,
              Computation& computation)
      : distinct_(setup.distinct),
        schedule_(setup.schedule),
        rows_(setup.target.rows()),
        separating_arrays_(SeparatingArrays(setup)),
        layout_(RowLayout::Of(setup, stratify, computation)) {
    if (!distinct_.empty()) {
      values_ = CheckDistinct(setup, *layout_, stratify, RowLayout::InputsOf(setup, stratify),
                              epoch_bytes(), computation,
                              [&](const FrequentValues& frequent, const DrawContext& context) {
                                return Tabulate(context, 0, &frequent);
                              });
    }
    // Only now, since the trial needs none.
    seating_ = std::move(seating);
  }

  void Draw(const DrawContext& context, Batches& batches,
            std::span<int32_t> buckets) const override {
    schedule_.ForEachEpoch(batches.steps, [&](Index epoch, StepRange steps) {
      const auto table = context.ShareAmongSteps(
          epoch, [&] { return Tabulate(context, epoch, values_.frequent.get()); });
      // Separating values treats the table's batches in order, so the steps take them in another.
      const Permutation order(schedule_.steps_per_epoch(), context.sequence().Fork(2).Fork(epoch));
      for (Index step = steps.first; step < steps.last; ++step) {
        const std::span<Index> slots = batches.Rows(step);
        batches.filled[step - batches.steps.first] =
            table->Read(order(schedule_.PlaceInEpoch(step)), !seating_, slots);
        for (Index& slot : slots) slot = EpochTable::PositionOf(table->entries[slot]);
      }
    });
    for (size_t i = 0; i < buckets.size(); ++i) buckets[i] = layout_->BucketAt(batches.indices[i]);
    for (Index& index : batches.indices) index = layout_->order[index];
  }

  Buffer<double> Marginals() const override { return layout_->Marginals(rows_); }

  // Two tables, and while one is made, its counts or its values, and some values for each step.
  Index epoch_bytes() const override {
    const Index arrays = 2 + std::max<Index>(1, separating_arrays_);
    const Index slots = schedule_.steps_per_epoch() * schedule_.batch_size();
    return (arrays * slots + std::max<Index>(0, layout_->order.size() - slots) +
            8 * schedule_.steps_per_epoch()) *
               Index{sizeof(uint32_t)} +
           (seating_ ? seating_->bytes() : 0);
  }

  // Relieving a frequent value shifts rows from stratum to stratum.
  std::span<const double> LengthBounds() const override {
    return values_.frequent && !values_.frequent->empty() ? std::span<const double>()
                                                          : layout_->length_bounds;
  }

 private:
  EpochTable DealSlots(const DrawContext& context, Index epoch, const FrequentValues* frequent,
                       const Random& random) const {
    Buffer<int32_t> counts = CountEpoch(*layout_, schedule_, context.sequence().Fork(3), epoch);
    if (frequent != nullptr) frequent->Relieve(*layout_, distinct_, random.Fork(0), counts);
    EpochTable table(*layout_, schedule_, counts, random.Fork(1), context);
    if (!seating_) return table;
    std::vector<int32_t> steps(table.steps);
    std::iota(steps.begin(), steps.end(), 0);
    seating_->Arrange({{{0, 0, table.batch_size, steps}}}, random.Fork(3), context, table);
    return table;
  }

  EpochTable Tabulate(const DrawContext& context, Index epoch,
                      const FrequentValues* frequent) const {
    const Random random = context.sequence().Fork(0).Fork(epoch);
    EpochTable table = DealSlots(context, epoch, frequent, random);
    if (frequent != nullptr)
      SeparateValues(*layout_, distinct_, values_.spare, random.Fork(2), context, table);
    return table;
  }

  DistinctAttributes distinct_;
  Schedule schedule_;
  Index rows_;
  Index separating_arrays_;
  std::shared_ptr<const RowLayout> layout_;
  // Unset without distinct values.
  CheckedValues values_;
  std::shared_ptr<const Seating> seating_;
};

}  // namespace

DealPointer DealByCounts(const SamplerSetup& setup, Stratify stratify,
                         std::shared_ptr<const Seating> seating, Computation& computation) {
  if (setup.takes_turns) return DealInTurn(setup, stratify, std::move(seating), computation);
  return std::make_shared<CountedDeal>(setup, stratify, std::move(seating), computation);
}

}  // namespace varibatch
