#pragma once

#include <string>
#include <string_view>

#include "core/plan/preparation.h"

// Plan ids are in users' checkpoints, so the text that is hashed here never changes for a
// specification that was released. That includes the keys of targets, scopes and kernels.
namespace varibatch {

// Names all that decides the distribution of a batch's rows.
std::string SamplerKey(const SamplerSpec& spec, const Preparation& prepared);

// 32 hexadecimal digits, and from the second revision on "-r" and the revision. `draws` is the
// number of batches that the weights were estimated from.
std::string PlanId(const SamplerSpec& spec, std::string_view sampler_key, Index draws);

// The revision for a caller who pins none: that of the plan being resumed, or else the newest.
int RevisionToFollow(const Method& method, std::string_view resumed_plan_id);

}  // namespace varibatch
