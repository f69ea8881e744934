#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/base/computation.h"
#include "core/data/dataset.h"
#include "core/plan/sampler.h"
#include "core/plan/source_totals.h"
#include "core/steps/batches.h"
#include "core/steps/micro_batches.h"

namespace varibatch {

class Quadrature;
struct Marginals;

// What a plan is prepared for. None of it changes a global batch.
struct PlanUse {
  bool report_mmd = false;
  // Without one, no micro-batches are planned.
  std::optional<Index> world_size = std::nullopt;
  // Of a run that goes on from `start_step`. Unless a change is allowed, other data or other
  // options than that plan's are refused.
  std::string_view resumed_id{};
  Index start_step = 0;
  bool allows_change = false;
};

// A specification resolved against a dataset and ready to draw. Immutable and thread-safe.
class PreparedPlan {
 public:
  // Validates the specification and prepares what it needs, sharing the costly parts through
  // `computation`. Cheap when they exist.
  static std::shared_ptr<const PreparedPlan> Of(const std::shared_ptr<const Dataset>& dataset,
                                                SamplerSpec spec, const PlanUse& use,
                                                Computation& computation);

  // Equal ids mean equal indices and weights.
  const std::string& id() const { return id_; }
  // With every default that applies filled in.
  const SamplerSpec& spec() const { return setup_.spec; }
  const Approximation& approximation() const { return approximation_; }
  const Dataset& dataset() const { return *setup_.dataset; }
  const Target& target() const { return setup_.target; }
  const Schedule& schedule() const { return setup_.schedule; }
  const MicroBatches& micro_batches() const { return micro_batches_; }
  // The Plan message defines these two.
  Index first_step() const { return spec().past ? spec().past->first_step : 0; }
  Index epoch_offset() const { return epoch_offset_; }
  // Null without mix_by.
  const SourceTotals* source_totals() const { return source_totals_.get(); }
  // The usual cost of a batch, in multiply-adds.
  double work() const { return work_; }
  // What its user should be told, though the plan is served.
  const std::vector<std::string>& warnings() const { return warnings_; }

  // Spans cut the steps into units of work: a pool of batches that are computed together, or
  // else a few milliseconds' worth. They do not depend on where a stream starts.
  StepRange SpanOf(Index step) const;
  // The step's pool, or the step alone.
  StepRange LeastSpanOf(Index step) const;

  // No span has more steps.
  Index longest_span() const;
  // The most memory that drawing a span takes, with the result.
  Index span_bytes() const;
  // Whether a span may take longer than a few tenths of a second.
  bool has_slow_spans() const;

  // Any range gives the same batches; whole spans waste no work.
  Batches Draw(StepRange steps, const CancellationCheck& check = {},
               Scratch* scratch = nullptr) const;

  // For an epoch method: each row's visits in the steps before this one. Whole passes after the
  // first may be left out.
  Buffer<int32_t> CountVisits(Index step, Computation& computation) const;

  std::shared_ptr<const Marginals> FindMarginals(Computation& computation) const;

 private:
  PreparedPlan(SamplerSetup setup, const PlanUse& use, Computation& computation);
  void FindUnbiasedWeights(Computation& computation);
  void CheckResume(const SamplerSpec& asked, const PlanUse& use, Computation& computation);
  std::shared_ptr<const Marginals> MarginalsFrom(Index draws, Computation& computation) const;

  SamplerSetup setup_;
  MicroBatches micro_batches_;
  Approximation approximation_;
  // The number of batches that unbiased weights were estimated from, if any.
  Index draws_ = 0;
  std::string id_;
  Index epoch_offset_ = 0;
  std::shared_ptr<const SourceTotals> source_totals_;
  std::vector<std::string> warnings_;
  bool report_mmd_ = false;
  double work_ = 0;
  std::shared_ptr<const Sampler> sampler_;
  std::shared_ptr<const Marginals> marginals_;
  std::shared_ptr<const Quadrature> quadrature_;
  std::unique_ptr<EpochCache> epochs_;
};

}  // namespace varibatch
