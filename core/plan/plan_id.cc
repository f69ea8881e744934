#include "core/plan/plan_id.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/hash.h"
#include "core/data/signals.h"
#include "core/plan/method.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

constexpr size_t kHashDigits = 32;

std::string RevisionSuffix(int revision) {
  return revision == 1 ? "" : absl::StrCat("-r", revision);
}

// The first release gave its three options fixed places in every id, with 0 for one that is absent.
template <typename T>
T TakeFixedOption(std::string_view name, const SamplerSpec& spec, std::vector<AnyOption>& others) {
  std::erase_if(others, [&](const AnyOption& option) { return NameOf(option) == name; });
  return spec.options.Get(Option<T>{name, T{0}});
}

// Empty where no kernel decides the batches or their weights.
std::string KernelKey(const SamplerSpec& spec, const Preparation& prepared) {
  if (!spec.method->uses_kernel && spec.weights != Weighting::kQuadrature) return "";
  if (prepared.kernel) return prepared.kernel->key();
  return absl::StrCat(spec.kernel.label_weight > 0 ? "classes" : "",
                      spec.signals ? ArithmeticName() : "");
}

}  // namespace

std::string SamplerKey(const SamplerSpec& spec, const Preparation& prepared) {
  std::vector<AnyOption> others = prepared.declared;
  const auto radius = TakeFixedOption<double>("radius", spec, others);
  const auto pool = TakeFixedOption<Index>("pool", spec, others);
  const auto cells = TakeFixedOption<Index>("cells", spec, others);
  // Equal classes give the data's target, but are still used up one by one.
  const bool by_class = !prepared.as_first_released && spec.target.kind == TargetKind::kBalanced;
  return absl::StrCat(prepared.target.key(), "/", KernelKey(spec, prepared), "/", spec.method->name,
                      ":", spec.batch_size, ":", ExactText(radius), ":", pool, ":", cells, ":",
                      spec.signals ? spec.signals->id : "", spec.options.IdText(others),
                      prepared.scope.attributes_key, by_class ? "/by-class" : "",
                      RevisionSuffix(spec.revision));
}

std::string PlanId(const SamplerSpec& spec, std::string_view sampler_key, Index draws) {
  return HashText(absl::StrCat(sampler_key, "/", static_cast<int>(spec.weights), ":", draws, "/",
                               spec.seed, "/v1")) +
         RevisionSuffix(spec.revision);
}

int RevisionToFollow(const Method& method, std::string_view resumed_plan_id) {
  std::string_view rest = resumed_plan_id.substr(std::min(kHashDigits, resumed_plan_id.size()));
  if (resumed_plan_id.size() == kHashDigits &&
      std::ranges::all_of(resumed_plan_id, absl::ascii_isxdigit)) {
    return 1;
  }
  int revision = 0;
  const bool named = absl::ConsumePrefix(&rest, "-r") && absl::SimpleAtoi(rest, &revision);
  return named ? std::clamp(revision, 1, method.newest_revision) : method.newest_revision;
}

}  // namespace varibatch
