#include "core/plan/setup.h"

#include <map>

#include "core/base/error.h"
#include "core/data/signals.h"
#include "core/plan/method.h"
#include "core/plan/source_totals.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

void CheckSignals(const Dataset& dataset, const SamplerSpec& spec) {
  const Method& method = *spec.method;
  const SignalForm form = spec.signals->form;
  if (form.kind == SignalKind::kEmbedding && method.signals != SignalKind::kEmbedding) {
    Fail(Reason::kInvalidRequest, "these signals are embeddings, which ", method.name,
         " does not take; use neighbors");
  }
  if (!method.signals) {
    Fail(Reason::kInvalidRequest, method.name, " takes no signals; use herded_epochs");
  }
  if (method.signals != form.kind && spec.signals->width() < form.columns) {
    Fail(Reason::kInvalidRequest, "these signals were kept as gradients, in ",
         spec.signals->width(), " of their ", form.columns,
         " columns, which loses their neighbours; send them with the kind 'embedding'");
  }
  if (spec.signals->rows() != dataset.rows()) {
    Fail(Reason::kInvalidRequest, "the signals have ", spec.signals->rows(),
         " rows and the dataset has ", dataset.rows(), "; use signals of this dataset");
  }
}

OptionValues WithDefaults(const SamplerSpec& spec) {
  std::vector<AnyOption> declared{kMarginalDraws, kDistinct,     kDistinctAcross,
                                  kLength,        kMicroBatches, kMaxTokens,
                                  kAlignParts,    kPack,         kAttentionLength};
  declared.insert(declared.end(), spec.method->options.begin(), spec.method->options.end());
  OptionValues options = spec.options;
  options.Resolve(spec.method->name, declared);
  return options;
}

const Attribute* FindLength(const Dataset& dataset, const OptionValues& options) {
  const auto name = options.Find(kLength);
  if (!name) return nullptr;
  const Attribute& length = dataset.FindAttribute(kLength.name, *name);
  if (length.type == AttributeType::kText) {
    Fail(Reason::kInvalidRequest, "length names '", *name,
         "', which holds text; name an attribute of numbers");
  }
  return &length;
}

Target FindTarget(const std::shared_ptr<const Dataset>& dataset, const SamplerSpec& spec,
                  Computation& computation) {
  Target target(dataset, spec.target, computation, Scope::Of(*dataset, spec));
  if (const Scope& scope = target.scope(); scope.unit != nullptr && scope.shares) {
    target = Target(dataset, spec.target, computation,
                    scope.InRows(SourceTotals::Of(target, computation)->means));
  }
  if (spec.target.kind != TargetKind::kData && !spec.method->takes_target) {
    Fail(Reason::kInvalidRequest, spec.method->name,
         " represents no distribution, so it takes no target; leave the target out, or use kdpp "
         "or herding");
  }
  if (spec.batch_size > target.support_size()) {
    Fail(Reason::kInvalidRequest, "batch_size is ", spec.batch_size, " but ",
         target.scope().changes_target() ? "rows, mix and the target give" : "the target gives",
         " only ", target.support_size(), " rows a positive weight; use a smaller batch");
  }
  return target;
}

void CheckMixture(const SamplerSpec& spec) {
  const bool is_unbiased = spec.weights == Weighting::kUnbiased;
  if (!spec.mix_changes.empty() && (spec.weights != Weighting::kNone || spec.options.Get(kFocus))) {
    Fail(Reason::kInvalidRequest, spec.options.Get(kFocus) ? "focus needs" : "weights need",
         " one mixture for the whole run; leave that out, or give mix one set of shares");
  }
  if (!spec.options.Get(kSingleSource)) return;
  if (spec.target.kind != TargetKind::kData || spec.options.Get(kFocus)) {
    Fail(Reason::kInvalidRequest,
         "single_source takes no target and no focus; weigh the sources with mix");
  }
  if (is_unbiased && (spec.options.Find(kDistinct) || spec.options.Find(kDistinctAcross))) {
    Fail(Reason::kNoUnbiasedWeights,
         "with single_source and distinct, a row may have to give way to another, so no weights "
         "are unbiased; leave weights out");
  }
}

Steering SteeringOf(const SamplerSpec& spec) {
  if (spec.options.Get(kFocus)) return Steering::kFocus;
  if (!spec.method->signals) return Steering::kNone;
  return spec.method->signals == SignalKind::kGradient ? Steering::kGradients
                                                       : Steering::kEmbeddings;
}

// Sets the setup's kernel, if there is any use for one, and the kernel's defaults.
void AddKernel(KernelChoice choice, Computation& computation, SamplerSetup& setup) {
  const Method& method = *setup.spec.method;
  KernelSpec& spec = setup.spec.kernel;
  if (!method.uses_labels) spec.label_weight = 0;
  if (!setup.dataset->has_features()) {
    // Strata can still follow the classes, or not.
    const double weight = spec.label_weight.value_or(setup.dataset->labels.empty() ? 0 : 1);
    const bool compares_rows =
        spec.type || spec.bandwidth || spec.center || (weight > 0 && weight < 1);
    if (choice.is_needed || method.needs_features || compares_rows)
      setup.dataset->RequireFeatures();
    if (method.uses_kernel) spec.label_weight = weight;
  } else if (method.uses_kernel || choice.is_needed) {
    if (!spec.label_weight) spec.label_weight = choice.label_weight;
    const bool has_bandwidth = spec.bandwidth.has_value();
    Kernel& kernel =
        setup.optional_kernel.emplace(setup.dataset, spec, method.default_kernel, computation);
    spec = kernel.spec();
    if (!has_bandwidth && spec.bandwidth) {
      *spec.bandwidth *= method.bandwidth_factor;
      kernel = kernel.WithSpec(spec, computation);
    }
  }
}

}  // namespace

void Validate(const Dataset& dataset, const SamplerSpec& spec) {
  constexpr Index kLargestBatch = Index{1} << 23;
  if (spec.batch_size < 1 || spec.batch_size > dataset.rows()) {
    Fail(Reason::kInvalidRequest, "batch_size is ", spec.batch_size, " and the dataset has ",
         dataset.rows(), " rows; use a batch_size from 1 to ", dataset.rows());
  }
  if (dataset.rows() > Permutation::kLargestSize) {
    Fail(Reason::kLimitExceeded, "the dataset has ", dataset.rows(), " rows, above the limit of ",
         Permutation::kLargestSize, "; split it");
  }
  RequireRange("batch_size", spec.batch_size, 1, kLargestBatch);
  if (spec.signals) CheckSignals(dataset, spec);
  Kernel::Validate(dataset, spec.kernel, spec.method->default_kernel);
  if (!spec.method->uses_labels && spec.kernel.label_weight > 0) {
    Fail(Reason::kInvalidRequest, spec.method->name,
         " has no use for labels; leave label_weight out");
  }
  WithDefaults(spec);
  CheckMixture(spec);
}

SamplerSetup SamplerSetup::Of(const std::shared_ptr<const Dataset>& dataset,
                              const SamplerSpec& asked, KernelChoice kernel,
                              Computation& computation) {
  Target target = FindTarget(dataset, asked, computation);
  std::shared_ptr<const SharedValues> shared_values;
  DistinctAttributes distinct = FindDistinct(*dataset, asked.options, computation, shared_values);
  const Attribute* length = FindLength(*dataset, asked.options);
  const Schedule schedule(target.support_size(), asked.batch_size, SteeringOf(asked));
  SamplerSpec spec{.method = asked.method,
                   .batch_size = asked.batch_size,
                   .seed = asked.seed,
                   .kernel = asked.kernel,
                   .target = target.spec(),
                   .weights = asked.weights,
                   .signals = asked.signals,
                   .rows = std::nullopt,
                   .options = WithDefaults(asked),
                   .mix_changes = asked.mix_changes,
                   .past = asked.past};
  SamplerSetup setup{dataset, std::move(spec), std::move(target), std::move(distinct),
                     length,  schedule,        std::nullopt};
  setup.shared_values = std::move(shared_values);
  setup.takes_turns = asked.method->has_epochs &&
                      (!setup.target.level() || asked.target.kind == TargetKind::kBalanced ||
                       setup.target.sources() != nullptr || asked.past);
  AddKernel(kernel, computation, setup);
  if (asked.method->resolve != nullptr)
    setup.spec.options = asked.method->resolve(setup, computation);
  return setup;
}

}  // namespace varibatch
