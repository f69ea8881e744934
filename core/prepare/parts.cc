#include "core/prepare/parts.h"

#include "core/base/error.h"
#include "core/steps/shard.h"

namespace varibatch {
namespace {

// Of the drawable rows.
struct Extremes {
  Index shortest_row = 0;
  Index longest_row = 0;
  // The k greatest lengths, in falling order.
  Buffer<double> longest;
};

std::shared_ptr<const Extremes> FindExtremes(const SamplerSetup& setup, Computation& computation) {
  const Attribute& length = *setup.length;
  const Target& target = setup.target;
  const Index size = setup.spec.batch_size;
  return computation.Share({target, setup.length, size}, [&] {
    Extremes extremes{target.SupportRow(0), target.SupportRow(0), Buffer<double>(size)};
    Buffer<int32_t> counts(length.value_count());
    for (Index i = 0; i < target.support_size(); ++i) {
      const Index row = target.SupportRow(i);
      const int32_t code = length.codes[row];
      ++counts[code];
      if (code < length.codes[extremes.shortest_row]) extremes.shortest_row = row;
      if (code > length.codes[extremes.longest_row]) extremes.longest_row = row;
    }
    int32_t code = length.codes[extremes.longest_row];
    for (double& value : extremes.longest) {
      while (counts[code] == 0) --code;
      --counts[code];
      value = length.Number(code);
    }
    return extremes;
  });
}

// For each place of a sorted batch, a length that no row there exceeds.
Buffer<double> BoundsOf(const Sampler& sampler, const SamplerSetup& setup,
                        Computation& computation) {
  Buffer<double> bounds = Buffer<double>::CopyOf(FindExtremes(setup, computation)->longest);
  // Each round of focus has bounds of its own, and the number of parts must not change.
  const auto own =
      setup.spec.options.Get(kFocus) ? std::span<const double>() : sampler.LengthBounds();
  for (Index i = 0; i < std::ssize(own); ++i) bounds[i] = std::min(bounds[i], own[i]);
  return bounds;
}

}  // namespace

void CheckLengths(const SamplerSetup& setup, Computation& computation) {
  const Attribute* length = setup.length;
  const auto max_tokens = setup.spec.options.Find(kMaxTokens);
  const bool packs = setup.spec.options.Find(kPack).value_or(false);
  if (!packs && setup.spec.options.Find(kAttentionLength)) {
    Fail(Reason::kInvalidRequest, "attention_length is for packed rows; give pack too");
  }
  if (packs && setup.spec.options.Find(kAlignParts).value_or(false)) {
    Fail(Reason::kInvalidRequest, "packs hold unequal numbers of rows; leave align_parts out");
  }
  if (length == nullptr) {
    if (!max_tokens && !packs) return;
    Fail(Reason::kInvalidRequest, packs ? "pack" : "max_tokens",
         " needs length; name the attribute that has each row's");
  }
  const auto extremes = FindExtremes(setup, computation);
  if (const int32_t code = length->codes[extremes->shortest_row]; length->Number(code) < 0) {
    Fail(Reason::kInvalidRequest, "row ", extremes->shortest_row, " has, in '", length->name,
         "', the length ", length->Spell(code),
         "; give lengths of 0 or more, or leave that row out of rows");
  }
  if (max_tokens && extremes->longest[0] > static_cast<double>(*max_tokens)) {
    Fail(Reason::kInvalidRequest, "row ", extremes->longest_row, " has, in '", length->name,
         "', the length ", length->Spell(length->codes[extremes->longest_row]),
         ", above max_tokens ", *max_tokens,
         "; raise max_tokens, shorten that row, or leave it out of rows");
  }
}

MicroBatches PlanParts(const Sampler& sampler, const SamplerSetup& setup, Index world_size,
                       Computation& computation) {
  const auto count = setup.spec.options.Find(kMicroBatches);
  const auto max_tokens = setup.spec.options.Find(kMaxTokens);
  if (setup.spec.options.Find(kPack).value_or(false)) {
    const Packing packing{.attention_length = setup.spec.options.Find(kAttentionLength),
                          .max_tokens = max_tokens.value_or(0)};
    return MicroBatches::Packed(packing, count, *setup.length,
                                BoundsOf(sampler, setup, computation), world_size);
  }
  const Index rank_rows = Shard{0, world_size}.RowsOf(setup.spec.batch_size);
  if (!max_tokens && !count) return {};
  if (sampler.group_count() > 0) {
    return MicroBatches::OfGroups(count.value(), rank_rows, world_size, sampler.group_count());
  }
  if (!max_tokens) return MicroBatches::Equal(*count, rank_rows);
  MicroBatches parts = MicroBatches::Within(*max_tokens, count, *setup.length,
                                            BoundsOf(sampler, setup, computation), world_size);
  parts.aligned = setup.spec.options.Find(kAlignParts).value_or(false);
  return parts;
}

}  // namespace varibatch
