#pragma once

#include <string_view>
#include <vector>

#include "core/plan/option.h"
#include "core/plan/sampler.h"

namespace varibatch {

// All that is known of a method outside its own file. Validation, the plan id and the translation
// to and from the protocol follow from it. core/methods/table.cc lists the methods.
struct Method {
  // That of its field in SamplerSpec's `oneof method`.
  std::string_view name;
  // Beside those that every method takes.
  std::vector<AnyOption> options{};
  KernelType default_kernel = KernelType::kRbf;
  // If not, SamplerSetup::kernel() must not be called.
  bool uses_kernel = true;
  bool takes_target = true;
  bool takes_signals = false;
  // Raised by any change to the method's batches. `make` goes on serving the earlier revisions.
  int newest_revision = 1;
  SamplerPointer (*make)(const SamplerSetup& setup) = nullptr;
};

}  // namespace varibatch
