#include "core/plan/scope.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/data/unicode.h"
#include "core/plan/common_options.h"
#include "core/plan/schedule.h"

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

const Attribute& FindUnit(const Dataset& dataset, const std::string& name) {
  const Attribute& unit = dataset.FindAttribute(kMixUnit.name, name);
  if (unit.type == AttributeType::kText || unit.Number(0) < 0) {
    Fail(Reason::kInvalidRequest, "mix_unit names '", name, "', which has the value '",
         unit.Spell(0).substr(0, kLongestValueShown), "'; name an attribute of numbers from 0 up");
  }
  return unit;
}

// Takes the shares of each phase in turn.
void SetShares(Buffer<double> phases, Scope& scope) {
  const Index count = scope.sources->value_count();
  Buffer<double> mean(count);
  for (Index i = 0; i < phases.size(); ++i) {
    mean[i % count] += phases[i] / static_cast<double>(scope.changes.size() + 1);
  }
  scope.shares = std::make_shared<Buffer<double>>(std::move(mean));
  if (!scope.changes.empty()) scope.phases = std::make_shared<Buffer<double>>(std::move(phases));
}

void ReadChanges(const SamplerSpec& spec, Scope& scope) {
  constexpr Index kMostChanges = 1024;
  constexpr Index kLargestSchedule = Index{1} << 24;
  if (spec.mix_changes.empty()) return;
  const Index most = kLargestSchedule / std::max(spec.batch_size, scope.sources->value_count()) - 1;
  RequireRange("the number of changes of mix", std::ssize(spec.mix_changes), 0,
               std::min(most, kMostChanges));
  for (const MixChange& change : spec.mix_changes) {
    const Index last = scope.changes.empty() ? 0 : scope.changes.back();
    if (change.step <= last || change.step >= kStepLimit) {
      Fail(Reason::kInvalidRequest, "mix changes at step ", change.step, " after step ", last,
           "; give its steps in rising order");
    }
    scope.changes.push_back(change.step);
  }
}

void ReadMixture(const Dataset& dataset, const SamplerSpec& spec, Scope& scope) {
  const auto mix_by = spec.options.Find(kMixBy);
  const auto mix = spec.options.Find(kMix);
  const auto unit = spec.options.Find(kMixUnit);
  if (!mix && !spec.mix_changes.empty()) {
    Fail(Reason::kInvalidRequest, "mix_changes needs mix; give the shares from step 0 there");
  }
  if (!mix_by) {
    if (!mix && !unit && !spec.options.Get(kSingleSource)) return;
    const std::string_view other = unit ? kMixUnit.name : kSingleSource.name;
    Fail(Reason::kInvalidRequest, mix ? kMix.name : other,
         " needs mix_by; name the attribute that has each row's source");
  }
  const Attribute& sources = *(scope.sources = &FindSources(dataset, *mix_by));
  if (unit) scope.unit = &FindUnit(dataset, *unit);
  if (!mix) return;
  ReadChanges(spec, scope);
  Buffer<double> phases(std::ssize(scope.changes) + 1, sources.value_count());
  const auto read = [&](const Shares& shares, double* out) {
    return std::ranges::copy(SharesBySource(sources, SpelledAsStored(sources, shares)), out).out;
  };
  double* next = read(*mix, phases.data());
  for (const MixChange& change : spec.mix_changes) next = read(change.mix, next);
  SetShares(std::move(phases), scope);
}

}  // namespace

Scope Scope::Of(const Dataset& dataset, const SamplerSpec& spec) {
  Scope scope;
  if (spec.rows) {
    auto subset = std::make_shared<const RowSubset>(*spec.rows, dataset.rows());
    if (subset->size() < dataset.rows()) scope.subset = std::move(subset);
  }
  ReadMixture(dataset, spec, scope);
  return scope;
}

std::vector<Index> Scope::PhaseStarts() const {
  std::vector<Index> starts{0};
  starts.insert(starts.end(), changes.begin(), changes.end());
  return starts;
}

std::span<const double> Scope::SharesIn(Index phase) const {
  if (!phases) return *shares;
  return phases->Slice(phase * shares->size(), (phase + 1) * shares->size());
}

Scope Scope::InRows(std::span<const double> means) const {
  const Index count = shares->size();
  Buffer<double> converted(std::ssize(changes) + 1, count);
  for (Index phase = 0; phase <= std::ssize(changes); ++phase) {
    const std::span<double> rows = converted.Slice(phase * count, (phase + 1) * count);
    double total = 0;
    for (int32_t source = 0; source < count; ++source) {
      const double share = SharesIn(phase)[source];
      if (share == 0) continue;
      total += rows[source] = share / means[source];
      if (std::isfinite(total) && rows[source] > 0) continue;
      Fail(Reason::kInvalidRequest, "mix gives a share of '", unit->name, "' to ",
           DescribeValue(*sources, source), ", whose rows have a mean of ", means[source],
           "; give that source the share 0");
    }
    for (double& share : rows) share /= total;
  }
  Scope scope = *this;
  SetShares(std::move(converted), scope);
  return scope;
}

std::string Scope::Id() const {
  return absl::StrCat(
      subset ? "/rows:" + subset->Id() : "",
      shares ? absl::StrCat("/mix:", sources->id, ":", HashValues<double>(*shares)) : "",
      phases
          ? absl::StrCat("/changes:", HashValues<Index>(changes), ":", HashValues<double>(*phases))
          : "");
}

}  // namespace varibatch
