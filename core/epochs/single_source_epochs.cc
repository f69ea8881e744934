#include "core/epochs/single_source_epochs.h"

#include <numeric>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/base/error.h"
#include "core/epochs/deal/row_counts.h"
#include "core/epochs/distinct/separate_values.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

// A table for each source that has steps in an epoch.
struct SourceTables {
  std::vector<EpochTable> tables;
  // The steps of each and of those before it.
  std::vector<Index> ends;
};

class SingleSourceDeal final : public Deal {
 public:
  SingleSourceDeal(const SamplerSetup& setup, std::shared_ptr<const Seating> seating,
                   Computation& computation)
      : sources_(*setup.target.sources()),
        distinct_(setup.distinct),
        schedule_(setup.schedule),
        rows_(setup.target.rows()),
        layout_(RowLayout::Of(setup, Stratify::kNo, computation)) {
    struct Checked {};
    computation.Share({RowLayout::InputsOf(setup, Stratify::kNo), distinct_}, [&] {
      for (const RowLayout::Subgroup& source : layout_->subgroups) CheckSource(source);
      if (distinct_.size() > 1) TryAnEpoch(computation);
      return Checked();
    });
    seating_ = std::move(seating);
  }

  void Draw(const DrawContext& context, Batches& batches,
            std::span<int32_t> /*buckets*/) const override {
    schedule_.ForEachEpoch(batches.steps, [&](Index epoch, StepRange steps) {
      const auto dealt = context.ShareAmongSteps(epoch, [&] { return Tabulate(context, epoch); });
      const Permutation order(schedule_.steps_per_epoch(), context.sequence().Fork(2).Fork(epoch));
      for (Index step = steps.first; step < steps.last; ++step) {
        const Index number = order(schedule_.PlaceInEpoch(step));
        const auto end = std::ranges::upper_bound(dealt->ends, number);
        const EpochTable& table = dealt->tables[end - dealt->ends.begin()];
        for (Index place = 0; place < batches.batch_size; ++place) {
          const uint32_t entry = table.At(*end - 1 - number, place);
          batches.Rows(step)[place] = layout_->order[EpochTable::PositionOf(entry)];
          if ((entry & EpochTable::kFilled) != 0) ++batches.filled[step - batches.steps.first];
        }
      }
    });
  }

  Buffer<double> Marginals() const override { return layout_->Marginals(rows_); }

  // Two epochs' tables, and while one is made, its counts and its values.
  Index epoch_bytes() const override {
    const Index slots = schedule_.steps_per_epoch() * schedule_.batch_size();
    return (3 + std::ssize(distinct_)) * slots * Index{sizeof(uint32_t)} +
           (seating_ ? seating_->bytes() : 0);
  }

 private:
  void CheckSource(const RowLayout::Subgroup& source) const {
    const Index size = schedule_.batch_size();
    const std::string name = DescribeValue(sources_, sources_.codes[layout_->order[source.first]]);
    if (source.size() < size) {
      Fail(Reason::kInvalidRequest, "single_source needs ", size, " rows of each source, and ",
           name, " has only ", source.size(),
           "; use a smaller batch, or give that source a share of 0");
    }
    for (const Attribute* attribute : distinct_) {
      absl::flat_hash_map<int32_t, Index> counts;
      std::pair<Index, int32_t> most{};
      for (const Index row : layout_->order.Slice(source.first, source.last)) {
        most = std::max(most, {++counts[attribute->codes[row]], attribute->codes[row]});
      }
      if (most.first <= CeilDiv(source.size(), size) && std::ssize(counts) >= size) continue;
      Fail(Reason::kInvalidRequest,
           "distinct cannot be kept: ", DescribeValue(*attribute, most.second),
           " is too frequent. It is in ", most.first, " of the ", source.size(), " rows that have ",
           name, "; use a smaller batch, or leave some of those rows out of rows");
    }
  }

  // With several attributes success is not certain, so an epoch is tried before any is promised.
  void TryAnEpoch(Computation& computation) const {
    EpochCache reserved(epoch_bytes());
    const CancellationCheck check = [&] { computation.ThrowIfCancelled(); };
    Tabulate({Random(0), reserved, check}, 0);
  }

  SourceTables Tabulate(const DrawContext& context, Index epoch) const {
    const Index size = schedule_.batch_size();
    const Buffer<int32_t> counts =
        CountEpoch(*layout_, schedule_, context.sequence().Fork(3), epoch, size);
    SourceTables dealt;
    for (Index steps = 0; const RowLayout::Subgroup& source : layout_->subgroups) {
      const Index slots =
          std::reduce(counts.begin() + source.first, counts.begin() + source.last, Index{0});
      if (slots == 0) continue;
      dealt.ends.push_back(steps += slots / size);
      EpochTable& table = dealt.tables.emplace_back(slots / size, size);
      uint32_t* next = table.entries.data();
      for (Index position = source.first; position < source.last; ++position) {
        next = std::fill_n(next, counts[position], position);
      }
      Random random = context.sequence().Fork(0).Fork(epoch).Fork(source.first);
      random.Shuffle<uint32_t>(table.entries);
      if (seating_) seating_->Arrange(random.Fork(0), context, table);
      SeparateValues(*layout_, distinct_, random.Fork(1), context, table);
    }
    return dealt;
  }

  const Attribute& sources_;
  DistinctAttributes distinct_;
  Schedule schedule_;
  Index rows_;
  // Each of its subgroups is a source and a cycle.
  std::shared_ptr<const RowLayout> layout_;
  std::shared_ptr<const Seating> seating_;
};

}  // namespace

DealPointer DealSingleSources(const SamplerSetup& setup, std::shared_ptr<const Seating> seating,
                              Computation& computation) {
  return std::make_shared<SingleSourceDeal>(setup, std::move(seating), computation);
}

}  // namespace varibatch
