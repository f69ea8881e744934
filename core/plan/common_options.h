#pragma once

#include "core/plan/option.h"
#include "core/steps/micro_batches.h"

// The options that are not one method's own.
namespace varibatch {

// Plan ids hold the content of the attributes that these name, and not their names.
inline const Option<std::string> kMixBy{.name = "mix_by", .in_plan_id = false};
inline const Option<Shares> kMix{.name = "mix", .in_plan_id = false};
inline const Option<std::string> kMixUnit{.name = "mix_unit", .in_plan_id = false};
inline const Option<Names> kDistinct{.name = "distinct", .in_plan_id = false};
inline const Option<Names> kDistinctAcross{.name = "distinct_across", .in_plan_id = false};
inline const Option<std::string> kLength{.name = "length", .in_plan_id = false};

constexpr Option<bool> kSingleSource{.name = "single_source", .usual = false};

// They change no global batch, so a run may resume with others.
constexpr Option<Index> kMicroBatches{
    .name = "micro_batches", .lowest = 1, .highest = MicroBatches::kMost, .in_plan_id = false};
constexpr Option<Index> kMaxTokens{
    .name = "max_tokens", .lowest = 1, .highest = Index{1} << 40, .in_plan_id = false};
constexpr Option<bool> kAlignParts{.name = "align_parts", .in_plan_id = false};
constexpr Option<bool> kPack{.name = "pack", .in_plan_id = false};
constexpr Option<double> kAttentionLength{
    .name = "attention_length", .lowest = 1, .highest = 1e12, .in_plan_id = false};

// Plan ids hold the number that was drawn, if any were.
constexpr Option<Index> kMarginalDraws{
    .name = "marginal_draws", .lowest = 1, .highest = 1'000'000'000, .in_plan_id = false};

// Only herded_epochs takes it, but it changes the schedule and the parts.
constexpr Option<bool> kFocus{.name = "focus", .usual = false};

}  // namespace varibatch
