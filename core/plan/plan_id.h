#pragma once

#include <string>
#include <string_view>

#include "core/plan/setup.h"

// Plan ids are in users' checkpoints, so the text that is hashed here never changes for a
// specification that was released. That includes the ids of targets and kernels.
namespace varibatch {

// Names all that decides the distribution of a batch's rows.
std::string SamplerId(const SamplerSetup& setup);

// 32 hexadecimal digits, and after the method's first generation "-r" and its number. `draws` is
// the number of batches that the weights were estimated from.
std::string PlanId(const SamplerSetup& setup, Index draws);

// Whether an earlier generation of the method gave `id` to the same data and the same options.
// `setup` and `draws` are what `asked` has come to today.
bool IsFormerId(std::string_view id, const SamplerSpec& asked, const SamplerSetup& setup,
                Index draws, Computation& computation);

}  // namespace varibatch
