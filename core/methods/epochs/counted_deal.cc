#include "core/methods/epochs/counted_deal.h"

#include "absl/container/flat_hash_set.h"
#include "core/base/error.h"
#include "core/methods/epochs/epoch_counts.h"
#include "core/methods/epochs/frequent_values.h"
#include "core/methods/epochs/separation.h"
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
  CountedDeal(const SamplerSetup& setup, Stratify stratify, std::shared_ptr<const Seating> seating)
      : scope_(setup.scope),
        schedule_(setup.schedule),
        rows_(setup.target.rows()),
        promises_turns_(setup.scope.sources != nullptr ||
                        setup.spec.target.kind == TargetKind::kBalanced),
        line_(Line::Of(setup, stratify)) {
    if (!scope_.distinct.empty())
      CheckDistinct(setup, Line::Key(setup, stratify) + scope_.attributes_key);
    // Only now, since the trial needs none.
    seating_ = std::move(seating);
  }

  void Draw(const DrawContext& context, Batches& batches,
            std::span<int32_t> blocks) const override {
    schedule_.ForEachEpoch(batches.steps, [&](Index epoch, StepRange steps) {
      const auto table = context.ShareRound(epoch, [&] { return Tabulate(context, epoch); });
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
    for (size_t i = 0; i < blocks.size(); ++i) blocks[i] = line_->BlockAt(batches.indices[i]);
    for (Index& index : batches.indices) index = line_->order[index];
  }

  Buffer<double> Marginals() const override { return line_->Marginals(rows_); }

  // Two tables, and while one is made, its counts or its values, and some values for each step.
  Index round_bytes() const override {
    const Index arrays = 2 + std::max<Index>(1, std::ssize(scope_.distinct));
    const Index slots = schedule_.steps_per_epoch() * schedule_.batch_size();
    return (arrays * slots + std::max<Index>(0, line_->order.size() - slots) +
            8 * schedule_.steps_per_epoch()) *
               Index{sizeof(uint32_t)} +
           (seating_ ? seating_->bytes() : 0);
  }

  // Relieving a frequent value shifts rows from lane to lane.
  std::span<const double> LengthBounds() const override {
    return frequent_ && !frequent_->empty() ? std::span<const double>() : line_->length_bounds;
  }

 private:
  EpochTable DealSlots(const DrawContext& context, Index epoch, const Random& random) const {
    Buffer<int32_t> counts = CountEpoch(*line_, schedule_, context.sequence().Fork(3), epoch);
    std::vector<Index> out_of_turn;
    if (frequent_) out_of_turn = frequent_->Relieve(*line_, scope_, random.Fork(0), counts);
    EpochTable table(*line_, schedule_, counts, random.Fork(1), context);
    if (seating_) seating_->Arrange(random.Fork(3), context, table);
    if (promises_turns_) MarkFilled(out_of_turn, table);
    return table;
  }

  EpochTable Tabulate(const DrawContext& context, Index epoch) const {
    const Random random = context.sequence().Fork(0).Fork(epoch);
    EpochTable table = DealSlots(context, epoch, random);
    if (frequent_) SeparateValues(*line_, scope_, random.Fork(2), context, table);
    return table;
  }

  void CheckDistinct(const SamplerSetup& setup, const std::string& key) {
    frequent_ = setup.job.Share(key + "/frequent",
                                [&] { return FrequentValues(*line_, scope_, schedule_); });
    if (frequent_->empty() && scope_.distinct.size() == 1) return;
    // Success is not certain here, so an epoch is tried before any step is promised.
    const bool fills = *setup.job.Share(key + "/trial", [&] {
      Rounds rounds(key, round_bytes());
      const CancellationCheck check = [&] { setup.job.ThrowIfCancelled(); };
      return std::ranges::max(Tabulate({Random(0), rounds, check}, 0).entries) >=
             EpochTable::kFilled;
    });
    if (setup.spec.weights == Weighting::kUnbiased && (fills || frequent_->bends_marginals())) {
      Fail(Reason::kNoUnbiasedWeights,
           "no weights are unbiased, because some values of distinct are so frequent that their "
           "rows "
           "must give way to others; use a smaller batch, or leave weights out");
    }
  }

  Scope scope_;
  Schedule schedule_;
  Index rows_;
  // Sources and balanced classes are used up in turn, so a row that comes out of turn is filled.
  bool promises_turns_;
  std::shared_ptr<const Line> line_;
  // Null without distinct values.
  std::shared_ptr<const FrequentValues> frequent_;
  std::shared_ptr<const Seating> seating_;
};

}  // namespace

DealPointer DealByCounts(const SamplerSetup& setup, Stratify stratify,
                         std::shared_ptr<const Seating> seating) {
  return std::make_shared<CountedDeal>(setup, stratify, std::move(seating));
}

}  // namespace varibatch
