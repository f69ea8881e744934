#include "core/plan/distinct.h"

#include <limits>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "core/base/error.h"
#include "core/base/memory_budget.h"
#include "core/plan/common_options.h"

namespace varibatch {
namespace {

DistinctAttributes InOrderOfId(const Dataset& dataset, const Option<Names>& option,
                               const OptionValues& options) {
  std::map<std::string_view, const Attribute*> by_id;
  for (const std::string& name : options.Find(option).value_or(Names())) {
    const Attribute& attribute = dataset.FindAttribute(option.name, name);
    by_id.emplace(attribute.id, &attribute);
  }
  DistinctAttributes found;
  for (const auto& [id, attribute] : by_id) found.push_back(attribute);
  return found;
}

// The attributes' values, one attribute after another.
Buffer<int64_t> JoinValues(const DistinctAttributes& attributes) {
  Index count = 0;
  for (const Attribute* each : attributes) {
    if (each->type != AttributeType::kInteger) {
      Fail(Reason::kInvalidRequest, "distinct_across names '", each->name,
           "', which does not hold whole numbers; give equal values the same number in all of its "
           "attributes");
    }
    count += each->value_count();
  }
  RequireRange("the number of values of distinct_across", count, 1,
               std::numeric_limits<int32_t>::max());
  Buffer<int64_t> values(count);
  int64_t* next = values.data();
  for (const Attribute* each : attributes) next = std::ranges::copy(each->integers, next).out;
  return values;
}

// A value's code is its first place among the joined values. Where a row has it a second time, it
// is its later place.
SharedValues ShareValues(const DistinctAttributes& attributes, Computation& computation) {
  constexpr Index kBytesOfEntry = 40;
  const auto values = std::make_shared<Buffer<int64_t>>(JoinValues(attributes));
  const auto reservation = ReserveMemory(values->size() * kBytesOfEntry);
  absl::flat_hash_map<int64_t, int32_t> first_places(values->size());
  Buffer<int32_t> firsts(values->size());
  for (int32_t place = 0; place < values->size(); ++place) {
    firsts[place] = first_places.try_emplace((*values)[place], place).first->second;
  }
  SharedValues shared;
  for (int32_t start = 0; const Attribute* each : attributes) {
    computation.ThrowIfCancelled();
    Buffer<int32_t> codes(each->rows());
    for (Index row = 0; row < codes.size(); ++row) {
      const int32_t place = start + each->codes[row];
      const auto has_it = [&](const Attribute& earlier) {
        return earlier.codes[row] == firsts[place];
      };
      codes[row] = std::ranges::any_of(shared.attributes, has_it) ? place : firsts[place];
    }
    shared.attributes.push_back({.name = each->name,
                                 .codes = std::move(codes),
                                 .integers = {values, values->data(), values->size()},
                                 .id = each->id + "/across",
                                 .shares_values = true});
    start += static_cast<int32_t>(each->value_count());
  }
  return shared;
}

}  // namespace

DistinctAttributes FindDistinct(const Dataset& dataset, const OptionValues& options,
                                Computation& computation,
                                std::shared_ptr<const SharedValues>& shared) {
  DistinctAttributes distinct = InOrderOfId(dataset, kDistinct, options);
  const DistinctAttributes across = InOrderOfId(dataset, kDistinctAcross, options);
  if (across.empty()) return distinct;
  Names names;
  for (const Attribute* each : across) names.push_back(each->name);
  shared = computation.Share({across, names}, [&] { return ShareValues(across, computation); });
  for (const Attribute& each : shared->attributes) distinct.push_back(&each);
  return distinct;
}

std::vector<ValueSpace> SpacesOf(std::span<const Attribute* const> distinct) {
  std::vector<ValueSpace> spaces;
  while (!distinct.empty()) {
    spaces.push_back(distinct[0]->shares_values ? distinct : distinct.first(1));
    distinct = distinct.subspan(spaces.back().size());
  }
  return spaces;
}

}  // namespace varibatch
