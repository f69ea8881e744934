#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/plan/sampler.h"

namespace varibatch {

// A specification validated against a dataset, with all that its method is made from.
struct Preparation {
  // Fills in the specification's defaults. `common` are the options that the caller takes for any
  // method. The kernel is made if the method uses one, or if `needs_kernel`.
  Preparation(const std::shared_ptr<const Dataset>& dataset, SamplerSpec& spec,
              std::vector<AnyOption> common, bool needs_kernel, Job& job);

  SamplerSetup SetupFor(SamplerSpec& spec, Approximation& approximation, Job& job) const;

  std::shared_ptr<const Dataset> dataset;
  std::vector<AnyOption> declared;
  Scope scope;
  Target target;
  // Revision 1, asked for nothing that it was released without.
  bool as_first_released;
  Schedule schedule;
  std::optional<Kernel> kernel;
};

}  // namespace varibatch
