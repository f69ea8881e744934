#include "core/plan/selection.h"

#include "core/base/error.h"
#include "core/plan/method.h"
#include "core/plan/preparation.h"

namespace varibatch {
namespace {

void RefuseWhatSelectionLacks(const SamplerSpec& spec) {
  if (spec.method->select == nullptr) {
    Fail(Reason::kInvalidRequest, "select does not take the method ", spec.method->name,
         ", which has no order of choice; use herding, sbq or dpp_map");
  }
  const auto refuse = [](std::string_view option) {
    Fail(Reason::kInvalidRequest, "select takes no ", option,
         ", since it chooses one set among all rows; leave it out");
  };
  if (spec.weights != Weighting::kNone) refuse("weights");
  for (const auto& [name, value] : spec.options.by_name) {
    if (name != kDistinct.name) refuse(name);
  }
}

}  // namespace

Selection SelectRows(const std::shared_ptr<const Dataset>& dataset, SamplerSpec spec,
                     std::span<const Index> given, Job& job) {
  RefuseWhatSelectionLacks(spec);
  const RowSubset checked("given", given, dataset->rows());
  // The default must not depend on the count, or going on would differ from one longer selection.
  const bool rbf = spec.kernel.type.value_or(spec.method->default_kernel) == KernelType::kRbf;
  if (!spec.kernel.label_weight) spec.kernel.label_weight = rbf && !dataset->labels.empty() ? 1 : 0;
  const Preparation prepared(dataset, spec, {kDistinct}, true, job);
  const Index left = prepared.target.support_size() - std::ranges::count_if(given, [&](Index row) {
                       return prepared.target.Probability(row) > 0;
                     });
  if (spec.batch_size > left) {
    Fail(Reason::kInvalidRequest, "select is asked for ", spec.batch_size, " rows, and only ", left,
         " are left beside those given; ask for fewer");
  }
  Selection selection{std::vector<Index>(spec.batch_size), 0, {}};
  selection.filled = spec.method->select(prepared.SetupFor(spec, selection.approximation, job),
                                         given, selection.rows);
  return selection;
}

}  // namespace varibatch
