#include "core/plan/scope.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/data/unicode.h"
#include "core/plan/common_options.h"

namespace varibatch {
namespace {

constexpr size_t kLongestValueShown = 200;
constexpr int32_t kMostSourcesShown = 10;

const Attribute& FindSources(const Dataset& dataset, const std::string& name) {
  const Attribute& sources = dataset.FindAttribute(kMixBy.name, name);
  if (sources.type == AttributeType::kReal) {
    Fail(Reason::kInvalidRequest, "mix_by names '", name,
         "', which holds real numbers; give each row's source as a whole number or text");
  }
  if (sources.value_count() > Labels::kMostClasses) {
    Fail(Reason::kLimitExceeded, "mix_by names '", name, "', which has ", sources.value_count(),
         " values, above the limit of ", Labels::kMostClasses, "; group them");
  }
  return sources;
}

[[noreturn]] void RefuseSource(const Attribute& sources, std::string_view unknown) {
  std::vector<std::string> some(std::min<Index>(sources.value_count(), kMostSourcesShown));
  for (int32_t code = 0; code < std::ssize(some); ++code)
    some[code] = sources.Spell(code).substr(0, 80);
  Fail(Reason::kInvalidRequest, "mix names the source '", unknown.substr(0, kLongestValueShown),
       "', which no row's '", sources.name, "' is; use its values: ", absl::StrJoin(some, ", "),
       std::ssize(some) < sources.value_count() ? ", ..." : "");
}

// Values are stored in normal form C. A dataset that an older version stored may have others, so a
// key that is a value as it stands keeps its spelling.
Shares SpelledAsStored(const Attribute& sources, Shares mix) {
  Shares spelled;
  for (int32_t code = 0; code < sources.value_count() && !mix.empty(); ++code) {
    spelled.insert(mix.extract(sources.Spell(code)));
  }
  for (const auto& [name, share] : mix) {
    if (spelled.emplace(Composed(name), share).second) continue;
    Fail(Reason::kInvalidRequest, "mix names the source '", name.substr(0, kLongestValueShown),
         "' in two Unicode spellings; give it once");
  }
  return spelled;
}

Buffer<double> SharesBySource(const Attribute& sources, Shares mix) {
  double total = 0;
  for (const auto& [name, share] : mix) {
    if (!std::isfinite(share) || share < 0) {
      Fail(Reason::kInvalidRequest, "mix gives '", name.substr(0, kLongestValueShown),
           "' the share ", share, "; shares must be finite and not below 0");
    }
    total += share;
  }
  if (total == 0 || std::isinf(total)) {
    Fail(Reason::kInvalidRequest, "the shares of mix add up to ", total, "; make them add up to 1");
  }
  Buffer<double> shares(sources.value_count());
  int32_t left_out = -1;
  for (int32_t code = 0; code < shares.size(); ++code) {
    if (const auto named = mix.extract(sources.Spell(code))) {
      shares[code] = named.mapped() / total;
    } else {
      left_out = code;
    }
  }
  if (!mix.empty()) RefuseSource(sources, mix.begin()->first);
  // {"code": 0.3} may as well mean that the other sources share the rest.
  if (left_out >= 0 && std::abs(total - 1) > 1e-6) {
    Fail(Reason::kInvalidRequest, "mix leaves out ", DescribeValue(sources, left_out),
         ", and its shares add up to ", total, "; give every source a share, which may be 0");
  }
  return shares;
}

void ReadMixture(const Dataset& dataset, const OptionValues& options, Scope& scope) {
  const auto mix_by = options.Find(kMixBy);
  const auto mix = options.Find(kMix);
  if (!mix_by) {
    if (!mix) return;
    Fail(Reason::kInvalidRequest,
         "mix needs mix_by; name the attribute that has each row's source");
  }
  scope.sources = &FindSources(dataset, *mix_by);
  if (!mix) return;
  scope.shares = std::make_shared<Buffer<double>>(
      SharesBySource(*scope.sources, SpelledAsStored(*scope.sources, *mix)));
}

}  // namespace

Scope Scope::Of(const Dataset& dataset, const SamplerSpec& spec) {
  Scope scope;
  if (spec.rows) {
    auto subset = std::make_shared<const RowSubset>(*spec.rows, dataset.rows());
    if (subset->size() < dataset.rows()) scope.subset = std::move(subset);
  }
  ReadMixture(dataset, spec.options, scope);
  return scope;
}

std::string Scope::Id() const {
  return absl::StrCat(
      subset ? "/rows:" + subset->Id() : "",
      shares ? absl::StrCat("/mix:", sources->id, ":", HashValues<double>(*shares)) : "");
}

}  // namespace varibatch
