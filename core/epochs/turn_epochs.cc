#include "core/epochs/turn_epochs.h"

#include "absl/container/flat_hash_map.h"
#include "core/epochs/distinct/check_distinct.h"
#include "core/epochs/turns/turn_bounds.h"

namespace varibatch {
namespace {

struct TurnLengthBounds : Buffer<double> {};

class TurnDeal final : public Deal {
 public:
  TurnDeal(const SamplerSetup& setup, Stratify stratify, std::shared_ptr<const Seating> seating,
           Computation& computation)
      : setup_(setup),
        layout_(RowLayout::Of(setup, stratify, computation)),
        clock_(*layout_, setup) {
    const Inputs inputs(RowLayout::InputsOf(setup, stratify), setup.spec.seed, setup.spec.past);
    order_ = computation.Share(inputs, [&] {
      return TurnOrder(*layout_, setup.spec.past.get(), Random(setup.spec.seed).Fork(5),
                       computation);
    });
    if (!setup.distinct.empty()) {
      // The trial is of a whole epoch under the last shares.
      const Piece piece = clock_.PieceOf(kStepLimit - 1 - setup.schedule.steps_per_epoch());
      values_ = CheckDistinct(setup, *layout_, stratify, inputs, epoch_bytes(), computation,
                              [&](const FrequentValues& /*frequent*/, const DrawContext& context) {
                                return Tabulate(context, piece);
                              });
    }
    if (stratify == Stratify::kYes && setup.spec.options.Find(kMaxTokens)) {
      bounds_ = computation.Share(
          inputs, [&] { return TurnLengthBounds{BoundLengths(Maker(), computation)}; });
    }
    // Only now, since the trial needs none.
    seating_ = std::move(seating);
  }

  void Draw(const DrawContext& context, Batches& batches,
            std::span<int32_t> buckets) const override {
    // Rows may change places only within one layer of one bucket.
    absl::flat_hash_map<std::tuple<Index, int32_t, int32_t>, int32_t> numbers;
    for (Index step = batches.steps.first; step < batches.steps.last;) {
      const Piece piece = clock_.PieceOf(step);
      const auto table =
          context.ShareAmongSteps(piece.number, [&] { return Tabulate(context, piece); });
      for (; step < std::min(piece.steps.last, batches.steps.last); ++step) {
        const std::span<Index> rows = batches.Rows(step);
        batches.filled[step - batches.steps.first] =
            table->Read(step - piece.steps.first, !seating_, rows);
        for (Index& index : rows) {
          const Index position = EpochTable::PositionOf(table->entries[index]);
          if (!buckets.empty()) {
            const std::tuple key(piece.number, layout_->BucketAt(position), table->layers[index]);
            buckets[&index - batches.indices.data()] =
                numbers.try_emplace(key, numbers.size()).first->second;
          }
          index = position;
        }
      }
    }
    for (Index& index : batches.indices) index = layout_->order[index];
  }

  Index CountEarlierVisits(Index step, std::span<int32_t> visits) const override {
    const Piece piece = clock_.PieceOf(step);
    for (Index i = 0; i < layout_->subgroups.size(); ++i) {
      if (layout_->subgroups[i].stride == 0) continue;
      order_->ForEach(i, 0, order_->EarliestLike(i, clock_.TurnsBefore(piece, i)),
                      [&](Index position) { ++visits[layout_->order[position]]; });
    }
    return piece.steps.first;
  }

  Buffer<double> Marginals() const override {
    return layout_->Marginals(setup_.target.rows(), clock_.Phases().front());
  }

  // Two tables with their layers, and while one is made, its lists or its values. Rows that are in
  // no cycle have two more lists.
  Index epoch_bytes() const override {
    const Index steps = setup_.schedule.steps_per_epoch();
    const Index slots = steps * setup_.spec.batch_size;
    const Index arrays = 4 + std::max<Index>(2, SeparatingArrays(setup_));
    return (arrays * slots + 2 * layout_->ends.size() + 8 * steps +
            48 * layout_->subgroups.size()) *
               Index{sizeof(uint32_t)} +
           (seating_ ? seating_->bytes() : 0);
  }

  std::span<const double> LengthBounds() const override {
    return bounds_ ? std::span<const double>(*bounds_) : std::span<const double>();
  }

 private:
  TurnTableMaker Maker() const { return {setup_, *layout_, *order_, clock_, seating_.get()}; }

  EpochTable Tabulate(const DrawContext& context, const Piece& piece) const {
    const Random random = context.sequence().Fork(0).Fork(piece.number);
    EpochTable table = Maker().Make(piece, random.Fork(0), context);
    if (setup_.distinct.empty()) return table;
    SeparateValues(*layout_, setup_.distinct, values_.spare, random.Fork(1), context, table);
    return table;
  }

  SamplerSetup setup_;
  std::shared_ptr<const RowLayout> layout_;
  TurnClock clock_;
  CheckedValues values_;
  std::shared_ptr<const TurnOrder> order_;
  std::shared_ptr<const TurnLengthBounds> bounds_;
  std::shared_ptr<const Seating> seating_;
};

}  // namespace

DealPointer DealInTurn(const SamplerSetup& setup, Stratify stratify,
                       std::shared_ptr<const Seating> seating, Computation& computation) {
  return std::make_shared<TurnDeal>(setup, stratify, std::move(seating), computation);
}

}  // namespace varibatch
