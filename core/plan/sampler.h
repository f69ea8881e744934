#pragma once

#include <memory>
#include <optional>

#include "core/base/computation.h"
#include "core/plan/draw_context.h"
#include "core/plan/setup.h"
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
  virtual std::optional<Buffer<double>> ExactMarginals(Computation& /*computation*/) const {
    return std::nullopt;
  }
  // Whether every row in the target's support can be drawn, even if no simulation has drawn it.
  virtual bool reaches_support() const { return false; }

  // For a setup that takes turns. Counts each row's visits from the plan's first step to the one
  // returned, which is at most `step`. It may leave out whole passes after a cycle's first.
  virtual Index CountEarlierVisits(Index step, std::span<int32_t> /*visits*/) const { return step; }

  // Sets the errors of what it could not compute exactly.
  virtual void Report(Approximation& /*approximation*/) const {}

  // By row, the weights that it needs though none were asked for. Empty if they are all 1.
  virtual std::span<const float> RowWeights() const { return {}; }

  // The most working memory that one call of Draw takes, beyond a few values for each row drawn.
  virtual Index draw_bytes() const { return 0; }
  // The most memory that its values of DrawContext::ShareAmongSteps take, which is reserved.
  virtual Index epoch_bytes() const { return 0; }
  // If it stratifies by length, a length for each place of a sorted batch that no row there
  // exceeds.
  virtual std::span<const double> LengthBounds() const { return {}; }
  // If not 0, positions that are equal modulo this hold a group, which belongs in one micro-batch.
  virtual Index group_count() const { return 0; }
};

using SamplerPointer = std::shared_ptr<const Sampler>;

// The rows of any steps, whether or not they are whole pools.
Batches DrawRows(const Sampler& sampler, StepRange steps, Index batch_size,
                 const DrawContext& context);

}  // namespace varibatch
