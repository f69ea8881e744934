#pragma once

#include <memory>
#include <optional>

#include "core/base/job.h"
#include "core/kernel/kernel.h"
#include "core/kernel/sketch.h"
#include "core/plan/draw_context.h"
#include "core/plan/schedule.h"
#include "core/plan/spec.h"
#include "core/plan/target.h"
#include "core/steps/batches.h"

namespace varibatch {

// One method, prepared for one dataset and batch size. Immutable and thread-safe.
class Sampler {
 public:
  virtual ~Sampler() = default;

  // Sets the indices and the filled counts, as a pure function of the sequence and each step.
  virtual void Draw(const DrawContext& context, Batches& batches) const = 0;

  // The usual cost of a batch, in multiply-adds.
  virtual double work() const = 0;
  // If batches are computed together, those that are with this step. Draw then takes exactly them.
  virtual std::optional<StepRange> PoolOf(Index /*step*/) const { return std::nullopt; }

  // Each row's probability of being in a batch, if it has a closed form. Empty means the same for
  // every row of the target's support.
  virtual std::optional<Buffer<double>> ExactMarginals(Job& /*job*/) const { return std::nullopt; }
  // Whether every row in the target's support can be drawn, even if no simulation has drawn it.
  virtual bool reaches_support() const { return false; }

  // By row, the weights that it needs though none were asked for. Empty if they are all 1.
  virtual std::span<const float> RowWeights() const { return {}; }

  // The most working memory that one call of Draw takes, beyond a few values for each row drawn.
  virtual Index draw_bytes() const { return 0; }
  // The memory that the rounds of DrawContext::ShareRound take at most, to be reserved for them.
  virtual Index round_bytes() const { return 0; }
  // If it stratifies by length, a length for each place of a sorted batch that no row there
  // exceeds.
  virtual std::span<const double> LengthBounds() const { return {}; }
  // If not 0, positions that are equal modulo this hold a group, which belongs in one micro-batch.
  virtual Index group_count() const { return 0; }
};

// What the epoch methods keep of each row. A small dataset has no need to save the memory.
inline Sketch::Form SketchFormFor(const SamplerSpec& spec, const Dataset& dataset) {
  return spec.revision > 1 && dataset.rows() > (1 << 19) ? Sketch::Form::kPacked
                                                         : Sketch::Form::kFloats;
}

// What a method is made from. It sets the defaults that depend on the data, and reports its own
// errors.
struct SamplerSetup {
  const Kernel& kernel() const { return *optional_kernel; }
  Sketch::Form sketch_form() const { return SketchFormFor(spec, dataset); }
  std::shared_ptr<const Sketch> SketchOf(const Kernel& of) const {
    return Sketch::Of(of.embedding(), job, sketch_form());
  }
  SamplerSetup Within(const Scope& other) const {
    return {spec,     approximation,     dataset,         other, target,
            schedule, as_first_released, optional_kernel, job};
  }

  SamplerSpec& spec;
  Approximation& approximation;
  const Dataset& dataset;
  const Scope& scope;
  const Target& target;
  const Schedule& schedule;
  // Revision 1, asked for nothing that it was released without.
  bool as_first_released;
  // Null if the method uses no kernel, or does without one.
  const Kernel* optional_kernel;
  Job& job;
};

using SamplerPointer = std::shared_ptr<const Sampler>;

}  // namespace varibatch
