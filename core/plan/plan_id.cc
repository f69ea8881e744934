#include "core/plan/plan_id.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/hash.h"
#include "core/data/signals.h"
#include "core/plan/method.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

std::string SuffixOf(int generation) {
  return generation == 1 ? "" : absl::StrCat("-r", generation);
}

// Three options have fixed places in every id, with 0 for one that is absent.
template <typename T>
T TakeFixedOption(std::string_view name, const SamplerSpec& spec, std::vector<AnyOption>& others) {
  std::erase_if(others, [&](const AnyOption& option) { return NameOf(option) == name; });
  return spec.options.Get(Option<T>{name, T{0}});
}

// Empty where no kernel decides the batches or their weights.
std::string KernelText(const SamplerSetup& setup) {
  const SamplerSpec& spec = setup.spec;
  if (!spec.method->uses_kernel && spec.weights != Weighting::kQuadrature) return "";
  if (setup.optional_kernel) return setup.optional_kernel->id();
  return absl::StrCat(spec.kernel.label_weight > 0 ? "classes" : "",
                      spec.signals ? ArithmeticName() : "");
}

std::string AttributesText(const SamplerSetup& setup) {
  const Attribute* sources = setup.target.sources();
  std::string text = sources != nullptr ? "/sources:" + sources->id : "";
  for (const Attribute* each : setup.distinct) absl::StrAppend(&text, "/distinct:", each->id);
  return setup.length != nullptr ? absl::StrCat(text, "/length:", setup.length->id) : text;
}

std::string TurnsText(const SamplerSetup& setup) {
  if (!setup.takes_turns) return "";
  return "/turns:" + Inputs(setup.target.scope().unit, setup.spec.past).id();
}

std::string SamplerText(const SamplerSetup& setup, int generation) {
  const SamplerSpec& spec = setup.spec;
  std::vector<AnyOption> others = spec.method->options;
  const auto radius = TakeFixedOption<double>("radius", spec, others);
  const auto pool = TakeFixedOption<Index>("pool", spec, others);
  const auto cells = TakeFixedOption<Index>("cells", spec, others);
  const std::string attributes = AttributesText(setup);
  // Equal classes give the data's target, but are still used up one by one. The first release,
  // which had neither attributes nor splits, did not do so.
  const bool is_of_first_release = generation == 1 && spec.method->generation > 1 &&
                                   attributes.empty() && !setup.target.scope().subset &&
                                   setup.dataset->has_features();
  const bool by_class = spec.target.kind == TargetKind::kBalanced && !is_of_first_release;
  return absl::StrCat(setup.target.id(), "/", KernelText(setup), "/", spec.method->name, ":",
                      spec.batch_size, ":", ExactText(radius), ":", pool, ":", cells, ":",
                      spec.signals ? spec.signals->id : "", spec.options.IdText(others), attributes,
                      by_class ? "/by-class" : "", SuffixOf(generation));
}

// Before there were turns, such setups were dealt an epoch at a time.
std::string IdIn(int generation, const SamplerSetup& setup, Index draws,
                 std::string_view turns = "") {
  return HashText(absl::StrCat(SamplerText(setup, generation), turns, "/",
                               static_cast<int>(setup.spec.weights), ":", draws, "/",
                               setup.spec.seed, "/v1")) +
         SuffixOf(generation);
}

}  // namespace

std::string SamplerId(const SamplerSetup& setup) {
  return SamplerText(setup, setup.spec.method->generation) + TurnsText(setup);
}

std::string PlanId(const SamplerSetup& setup, Index draws) {
  return IdIn(setup.spec.method->generation, setup, draws, TurnsText(setup));
}

bool IsFormerId(std::string_view id, const SamplerSpec& asked, const SamplerSetup& setup,
                Index draws, Computation& computation) {
  if (asked.past || setup.target.scope().unit != nullptr) return false;
  for (int generation = asked.method->generation; generation > 1; --generation) {
    if (IdIn(generation, setup, draws) == id) return true;
  }
  // An id holds its defaults, and the first generation had others: the kernel's own label_weight,
  // and a number of draws that was never raised. That is 0 where the weights were exact.
  const SamplerSetup first = SamplerSetup::Of(
      setup.dataset, asked, {.is_needed = setup.optional_kernel.has_value()}, computation);
  const Index first_draws =
      asked.options.Find(kMarginalDraws)
          .value_or(std::clamp<Index>(200 * first.schedule.steps_per_epoch(), 20'000, 500'000));
  return IdIn(1, first, 0) == id || IdIn(1, first, first_draws) == id;
}

}  // namespace varibatch
