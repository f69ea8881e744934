#include "core/methods/neighbors.h"

#include <numeric>
#include <vector>

#include "core/base/error.h"
#include "core/methods/groups/group_seating.h"

namespace varibatch {
namespace {

constexpr Option<Index> kGroupSize{.name = "group_size", .usual = 8, .lowest = 1, .highest = 256};
constexpr Option<Index> kHardCore{.name = "hard_core", .usual = 8, .lowest = 0, .highest = 256};

struct RowNumbers : Attribute {};

class Neighbors final : public DealtSampler {
 public:
  Neighbors(DealPointer deal, Index batch_size, GroupSizes sizes,
            std::shared_ptr<const Attribute> row_numbers)
      : DealtSampler(std::move(deal), batch_size),
        sizes_(sizes),
        row_numbers_(std::move(row_numbers)) {}

  // Interleaves the groups, so that any world size that divides their number keeps each on one
  // rank.
  void Draw(const DrawContext& context, Batches& batches) const override {
    deal().Draw(context, batches, {});
    std::vector<Index> groups(sizes_.count());
    std::vector<Index> dealt;
    for (Index step = batches.steps.first; step < batches.steps.last; ++step) {
      const std::span<Index> rows = batches.Rows(step);
      dealt.assign(rows.begin(), rows.end());
      // Otherwise each rank would always get the same part of the tree.
      Random random = context.sequence().Fork(1).Fork(step);
      std::iota(groups.begin(), groups.end(), 0);
      random.Shuffle(std::span(groups).first(sizes_.larger_count()));
      random.Shuffle(std::span(groups).subspan(sizes_.larger_count()));
      for (Index j = 0; j < sizes_.count(); ++j) {
        const std::span group(dealt.data() + sizes_.StartOf(groups[j]),
                              dealt.data() + sizes_.StartOf(groups[j] + 1));
        random.Shuffle(group);
        for (Index i = 0; i < std::ssize(group); ++i) rows[j + i * sizes_.count()] = group[i];
      }
    }
  }

  Index group_count() const override { return sizes_.count(); }

 private:
  GroupSizes sizes_;
  // The deal refers to it.
  std::shared_ptr<const Attribute> row_numbers_;
};

SamplerPointer MakeNeighbors(const SamplerSetup& setup, Computation& computation) {
  if (setup.length != nullptr) {
    Fail(Reason::kInvalidRequest,
         "length would sort the batch, which would break up the groups of neighbors; leave length "
         "and max_tokens out");
  }
  const OptionValues& options = setup.spec.options;
  const GroupSizes sizes(setup.spec.batch_size, options.Get(kGroupSize));
  auto seating = SeatInGroups(setup, sizes, options.Get(kHardCore), computation);

  // The seating may put a row twice in a batch. That is mended as a repeated value is.
  SamplerSetup apart = setup;
  std::shared_ptr<const Attribute> row_numbers;
  if (apart.distinct.empty()) {
    const Index rows = setup.dataset->rows();
    row_numbers =
        computation.Share({rows}, [&] { return RowNumbers{Attribute::OfRowNumbers(rows)}; });
    apart.distinct = {row_numbers.get()};
  }
  DealPointer deal = DealByCounts(apart, Stratify::kNo, std::move(seating), computation);
  return std::make_shared<Neighbors>(std::move(deal), setup.spec.batch_size, sizes,
                                     std::move(row_numbers));
}

}  // namespace

Method NeighborsMethod() {
  return {.name = "neighbors",
          .options = {kGroupSize, kHardCore, kSingleSource, kMixBy, kMix, kMixUnit},
          .default_kernel = KernelType::kCosine,
          .uses_labels = false,
          .needs_features = false,
          .signals = SignalKind::kEmbedding,
          .has_epochs = true,
          .generation = 1,
          .make = MakeNeighbors};
}

}  // namespace varibatch
