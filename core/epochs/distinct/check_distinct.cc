#include "core/epochs/distinct/check_distinct.h"

#include "absl/container/flat_hash_map.h"
#include "core/base/error.h"

namespace varibatch {
namespace {

void CheckSingleSource(const SamplerSetup& setup, const RowLayout& layout,
                       const RowLayout::Subgroup& source) {
  const Index size = setup.spec.batch_size;
  const Attribute& sources = *setup.target.sources();
  for (const Attribute* attribute : setup.distinct) {
    absl::flat_hash_map<int32_t, Index> counts;
    std::pair<Index, int32_t> most{};
    for (const Index row : layout.order.Slice(source.first, source.last)) {
      most = std::max(most, {++counts[attribute->codes[row]], attribute->codes[row]});
    }
    if (most.first <= CeilDiv(source.size(), size) && std::ssize(counts) >= size) continue;
    Fail(Reason::kInvalidRequest,
         "distinct cannot be kept: ", DescribeValue(*attribute, most.second),
         " is too frequent. It is in ", most.first, " of the ", source.size(), " rows that have ",
         DescribeValue(sources, sources.codes[layout.order[source.first]]),
         "; use a smaller batch, or leave some of those rows out of rows");
  }
}

}  // namespace

CheckedValues CheckDistinct(
    const SamplerSetup& setup, const RowLayout& layout, Stratify stratify, const Inputs& inputs,
    Index bytes, Computation& computation,
    const std::function<EpochTable(const FrequentValues&, const DrawContext&)>& tabulate) {
  const bool has_single_sources = setup.spec.options.Get(kSingleSource);
  auto frequent = computation.Share({RowLayout::InputsOf(setup, stratify), setup.distinct}, [&] {
    if (!has_single_sources) return FrequentValues(layout, setup.distinct, setup.schedule);
    for (const RowLayout::Subgroup& source : layout.subgroups)
      CheckSingleSource(setup, layout, source);
    return FrequentValues(layout, {}, setup.schedule);
  });
  if (frequent->empty() && setup.distinct.size() == 1 && !setup.takes_turns) return {frequent};
  struct Trial {
    bool fills;
    std::vector<uint32_t> first_batch;
  };
  const auto trial = computation.Share({inputs, setup.distinct}, [&] {
    EpochCache reserved(bytes);
    const CancellationCheck check = [&] { computation.ThrowIfCancelled(); };
    const EpochTable table = tabulate(*frequent, {Random(0), reserved, check});
    std::vector<uint32_t> batch(table.batch_size);
    for (Index place = 0; place < table.batch_size; ++place) batch[place] = table.At(0, place);
    return Trial{std::ranges::max(table.entries) >= EpochTable::kFilled, std::move(batch)};
  });
  if (setup.spec.weights == Weighting::kUnbiased && (trial->fills || frequent->bends_marginals())) {
    Fail(Reason::kNoUnbiasedWeights,
         "no weights are unbiased, because some values of distinct are so frequent that their "
         "rows must give way to others; use a smaller batch, or leave weights out");
  }
  return {frequent, trial->first_batch};
}

}  // namespace varibatch
