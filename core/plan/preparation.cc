#include "core/plan/preparation.h"

#include "core/base/error.h"
#include "core/data/signals.h"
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
  if (spec.signals && !method.takes_signals) {
    Fail(Reason::kInvalidRequest, method.name, " takes no signals; use herded_epochs");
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
  if (spec.signals && spec.signals->kept.rows != dataset.rows()) {
    Fail(Reason::kInvalidRequest, "the signals have ", spec.signals->kept.rows,
         " rows and the dataset has ", dataset.rows(), "; use signals of this dataset");
  }
  Kernel::Validate(dataset, spec.kernel, spec.method->default_kernel);
  options.insert(options.end(), spec.method->options.begin(), spec.method->options.end());
  spec.options.Resolve(spec.method->name, options);
  return options;
}

// Rows of different classes are then balanced apart. That leaves nothing to balance in a class
// that has only a row or two of each batch, so the features count for more than such labels.
bool ClassesAreTooMany(const Labels& labels, const SamplerSpec& spec) {
  constexpr double kFewestRowsInBatch = 3.5;
  constexpr double kMostRowsInRareClasses = 0.2;
  const auto rows = static_cast<double>(labels.classes.size());
  const auto size = static_cast<double>(spec.batch_size);
  if (spec.target.kind == TargetKind::kBalanced)
    return size / labels.class_count() < kFewestRowsInBatch;
  double rare = 0;
  for (const Index count : labels.sizes)
    rare += size * count / rows < kFewestRowsInBatch ? count : 0;
  return rare > kMostRowsInRareClasses * rows;
}

}  // namespace

Preparation::Preparation(const std::shared_ptr<const Dataset>& dataset, SamplerSpec& spec,
                         std::vector<AnyOption> common, bool needs_kernel, Job& job)
    : dataset(dataset),
      declared(Validate(*dataset, spec, std::move(common))),
      scope(Scope::Of(*dataset, spec)),
      target(dataset, spec.target, job, scope),
      as_first_released(spec.revision == 1 && scope.target_key.empty() &&
                        scope.attributes_key.empty() && dataset->has_features()),
      schedule(as_first_released ? dataset->rows() : target.support_size(), spec.batch_size) {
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
  KernelSpec& asked = spec.kernel;
  const bool labelled = !dataset->labels.empty();
  if (method.uses_kernel && labelled && !asked.label_weight && spec.revision > 1 &&
      dataset->has_features() && ClassesAreTooMany(dataset->labels, spec)) {
    asked.label_weight = 0;
  }
  if (dataset->has_features() ? method.uses_kernel : method.needs_features) needs_kernel = true;
  // Without features the kernel refuses them, where they would otherwise be ignored.
  if (!dataset->has_features() && (asked.type || asked.bandwidth || asked.center))
    needs_kernel = true;
  if (needs_kernel) {
    asked = kernel.emplace(dataset, asked, method.default_kernel, job).spec();
  } else if (method.uses_kernel) {
    asked.label_weight = asked.label_weight.value_or(labelled ? 1 : 0);
  }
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
