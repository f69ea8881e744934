#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/plan/spec.h"

// Plan ids are in users' checkpoints, so the text that is hashed here never changes for a
// specification that was released. That includes the keys of targets and kernels.
namespace varibatch {

// Names all that decides the distribution of a batch's rows. `kernel_key` is empty if no kernel
// does.
std::string SamplerKey(const SamplerSpec& spec, std::span<const AnyOption> declared,
                       std::string_view target_key, std::string_view kernel_key);

// 32 hexadecimal digits, and from the second revision on "-r" and the revision. `draws` is the
// number of batches that the weights were estimated from.
std::string PlanId(const SamplerSpec& spec, std::string_view sampler_key, Index draws);

// The revision for a caller who pins none: that of the plan being resumed, or else the newest.
int RevisionToFollow(const Method& method, std::string_view resumed_plan_id);

}  // namespace varibatch
