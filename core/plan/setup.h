#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/kernel/kernel.h"
#include "core/kernel/sketch.h"
#include "core/plan/common_options.h"
#include "core/plan/distinct.h"
#include "core/plan/schedule.h"
#include "core/plan/target.h"

namespace varibatch {

// What the epoch methods keep of each row. A small dataset has no need to save the memory.
inline Sketch::Form SketchFormFor(const Dataset& dataset) {
  return dataset.rows() > (1 << 19) ? Sketch::Form::kPacked : Sketch::Form::kFloats;
}

// Refuses what is wrong with a specification, as far as that shows without reading any row.
void Validate(const Dataset& dataset, const SamplerSpec& spec);

// What the caller of SamplerSetup::Of settles.
struct KernelChoice {
  // Make the kernel even if the method uses none.
  bool is_needed = false;
  // For a specification that gives none. Default: the kernel's own.
  std::optional<double> label_weight = std::nullopt;
};

// A specification resolved against a dataset: all that a method is made from, and all that a plan
// id names. Cheap to copy.
struct SamplerSetup {
  // `asked` has passed Validate.
  static SamplerSetup Of(const std::shared_ptr<const Dataset>& dataset, const SamplerSpec& asked,
                         KernelChoice kernel, Computation& computation);

  const Kernel& kernel() const { return optional_kernel.value(); }
  Sketch::Form sketch_form() const { return SketchFormFor(*dataset); }

  std::shared_ptr<const Dataset> dataset;
  // With every default that applies, and without what has a value for each row.
  SamplerSpec spec;
  Target target;
  DistinctAttributes distinct;
  // Null without lengths.
  const Attribute* length;
  Schedule schedule;
  // Unset if nothing needs one, or if the method does without on a dataset that has no features.
  std::optional<Kernel> optional_kernel;
  // Whether an epoch method must keep rows from coming again early, as it must wherever an epoch is
  // more than every drawable row once.
  bool takes_turns = false;
  // Keeps some of `distinct` alive.
  std::shared_ptr<const SharedValues> shared_values{};
};

}  // namespace varibatch
