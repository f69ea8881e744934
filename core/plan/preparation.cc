#include "core/plan/preparation.h"

#include "core/base/error.h"
#include "core/data/signals.h"
#include "core/plan/label_weight.h"
#include "core/plan/method.h"
#include "core/simd/permutation.h"

namespace varibatch {
namespace {

void RefuseWhatTheMethodLacks(const SamplerSpec& spec) {
  const Method& method = *spec.method;
  if (spec.revision < 1 || spec.revision > method.newest_revision) {
    Fail(Reason::kInvalidRequest, "revision is ", spec.revision, ", and this server's newest of ",
         method.name, " is ", method.newest_revision,
         "; use one from 1 to that, or upgrade the server");
  }
  if (!spec.signals) return;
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
}

// Returns every option that the specification may have.
std::vector<AnyOption> Validate(const Dataset& dataset, SamplerSpec& spec,
                                std::vector<AnyOption> options) {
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
  RefuseWhatTheMethodLacks(spec);
  if (spec.signals && spec.signals->rows() != dataset.rows()) {
    Fail(Reason::kInvalidRequest, "the signals have ", spec.signals->rows(),
         " rows and the dataset has ", dataset.rows(), "; use signals of this dataset");
  }
  Kernel::Validate(dataset, spec.kernel, spec.method->default_kernel);
  options.insert(options.end(), spec.method->options.begin(), spec.method->options.end());
  spec.options.Resolve(spec.method->name, options);
  return options;
}

// Fills in the kernel's defaults, and returns the kernel if there is any use for one.
std::optional<Kernel> ResolveKernel(const std::shared_ptr<const Dataset>& dataset,
                                    SamplerSpec& spec, bool needs_kernel, Job& job) {
  const Method& method = *spec.method;
  KernelSpec& asked = spec.kernel;
  const bool labelled = !dataset->labels.empty();
  if (!method.uses_labels) {
    if (asked.label_weight.value_or(0) > 0) {
      Fail(Reason::kInvalidRequest, method.name, " has no use for labels; leave label_weight out");
    }
    asked.label_weight = 0;
  }
  if (!dataset->has_features()) {
    // Strata can still follow the classes, or not.
    const double weight = asked.label_weight.value_or(labelled ? 1 : 0);
    const bool compares_rows =
        asked.type || asked.bandwidth || asked.center || (weight > 0 && weight < 1);
    if (needs_kernel || method.needs_features || compares_rows) dataset->RequireFeatures();
    if (method.uses_kernel) asked.label_weight = weight;
    return std::nullopt;
  }
  if (!method.uses_kernel && !needs_kernel) return std::nullopt;
  if (method.uses_kernel && labelled && !asked.label_weight && spec.revision > 1 &&
      asked.type.value_or(method.default_kernel) == KernelType::kRbf) {
    asked.label_weight = DefaultLabelWeight(dataset, spec, job);
  }
  Kernel kernel(dataset, asked, method.default_kernel, job);
  asked = kernel.spec();
  return kernel;
}

}  // namespace

Preparation::Preparation(const std::shared_ptr<const Dataset>& dataset, SamplerSpec& spec,
                         std::vector<AnyOption> common, bool needs_kernel, Job& job)
    : dataset(dataset),
      declared(Validate(*dataset, spec, std::move(common))),
      scope(Scope::Of(*dataset, spec)),
      target(dataset, spec.target, job, scope),
      as_first_released(spec.revision == 1 && spec.method->in_first_release &&
                        scope.target_key.empty() && scope.attributes_key.empty() &&
                        dataset->has_features()),
      schedule(as_first_released ? dataset->rows() : target.support_size(), spec.batch_size,
               spec.options.Get(kFocus)) {
  const Method& method = *spec.method;
  if (spec.target.kind != TargetKind::kData && !method.takes_target) {
    Fail(Reason::kInvalidRequest, method.name,
         " represents no distribution, so it takes no target; leave the target out, or use kdpp "
         "or herding");
  }
  if (spec.batch_size > target.support_size()) {
    Fail(Reason::kInvalidRequest, "batch_size is ", spec.batch_size, " but ",
         scope.target_key.empty() ? "the target gives" : "rows, mix and the target give", " only ",
         target.support_size(), " rows a positive weight; use a smaller batch");
  }
  kernel = ResolveKernel(dataset, spec, needs_kernel, job);
}

SamplerSetup Preparation::SetupFor(SamplerSpec& spec, Approximation& approximation,
                                   Job& job) const {
  return {.spec = spec,
          .approximation = approximation,
          .dataset = *dataset,
          .scope = scope,
          .target = target,
          .schedule = schedule,
          .as_first_released = as_first_released,
          .optional_kernel = kernel ? &*kernel : nullptr,
          .job = job};
}

}  // namespace varibatch
