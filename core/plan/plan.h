#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/base/job.h"
#include "core/data/dataset.h"
#include "core/plan/draw_context.h"
#include "core/plan/preparation.h"
#include "core/plan/spec.h"
#include "core/steps/batches.h"
#include "core/steps/micro_batches.h"

namespace varibatch {

class Quadrature;
class Sampler;
struct Marginals;

// A specification resolved against a dataset and ready to draw. Immutable and thread-safe.
class Plan {
 public:
  // Steps run from 0 to below this.
  static constexpr Index kStepLimit = Index{1} << 62;

  // Validates the specification and prepares what it needs, sharing the costly parts through
  // `job`. Cheap when they exist. Without a world size, it plans no micro-batches.
  static std::shared_ptr<const Plan> Prepare(const std::shared_ptr<const Dataset>& dataset,
                                             SamplerSpec spec, bool report_mmd, Job& job,
                                             std::optional<Index> world_size = std::nullopt);

  // Equal ids mean equal indices and weights. report_mmd is no part of it.
  const std::string& id() const { return id_; }
  // With every default that applies filled in.
  const SamplerSpec& spec() const { return spec_; }
  const Approximation& approximation() const { return approximation_; }
  const Dataset& dataset() const { return *prepared_->dataset; }
  const Schedule& schedule() const { return prepared_->schedule; }
  const MicroBatches& micro_batches() const { return micro_batches_; }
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

  std::shared_ptr<const Marginals> FindMarginals(Job& job) const;

 private:
  Plan() = default;
  void Identify(Job& job);
  std::shared_ptr<const Marginals> MarginalsFrom(Index draws, Job& job) const;
  Batches DrawRows(StepRange steps, const DrawContext& context) const;

  std::optional<Preparation> prepared_;
  SamplerSpec spec_;
  MicroBatches micro_batches_;
  Approximation approximation_;
  // Names all that decides the distribution of a batch's rows.
  std::string sampler_key_;
  std::string id_;
  std::vector<std::string> warnings_;
  bool report_mmd_ = false;
  double work_ = 0;
  std::shared_ptr<const Sampler> sampler_;
  std::shared_ptr<const Marginals> marginals_;
  std::shared_ptr<const Quadrature> quadrature_;
  std::unique_ptr<Rounds> rounds_;
};

}  // namespace varibatch
