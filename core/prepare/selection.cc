#include "core/prepare/selection.h"

#include "core/base/error.h"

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

Selection SelectRows(const std::shared_ptr<const Dataset>& dataset, const SamplerSpec& spec,
                     std::span<const Index> given, Computation& computation) {
  RefuseWhatSelectionLacks(spec);
  const RowSubset checked("given", given, dataset->rows());
  Validate(*dataset, spec);
  // The kernel's own label_weight does not depend on the count, so going on gives what one longer
  // selection would.
  const SamplerSetup setup = SamplerSetup::Of(dataset, spec, {.is_needed = true}, computation);
  const auto is_drawable = [&](Index row) { return setup.target.Probability(row) > 0; };
  const Index left = setup.target.support_size() - std::ranges::count_if(given, is_drawable);
  if (spec.batch_size > left) {
    Fail(Reason::kInvalidRequest, "select is asked for ", spec.batch_size, " rows, and only ", left,
         " are left beside those given; ask for fewer");
  }
  return spec.method->select(setup, given, computation);
}

}  // namespace varibatch
