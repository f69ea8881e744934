#pragma once

#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/base/types.h"

namespace varibatch {

using Names = std::vector<std::string>;
using Shares = std::map<std::string, double>;

// Describes one option. Its name is that of its field in sampler.proto, and T is the field's type.
template <typename T>
struct Option {
  using Bound = std::conditional_t<std::is_arithmetic_v<T>, T, int>;

  std::string_view name;
  // Unset where there is no default, or where the data decides it.
  std::optional<T> usual = std::nullopt;
  Bound lowest = std::numeric_limits<Bound>::lowest();
  Bound highest = std::numeric_limits<Bound>::max();
  // False if the plan id need not cover the value: it changes no batch, or the id has its effect.
  bool in_plan_id = true;
};

using AnyOption = std::variant<Option<bool>, Option<Index>, Option<double>, Option<std::string>,
                               Option<Names>, Option<Shares>>;
using OptionValue = std::variant<bool, Index, double, std::string, Names, Shares>;

// The options that a caller gave, and once resolved their defaults too.
struct OptionValues {
  template <typename T>
  std::optional<T> Find(const Option<T>& option) const {
    const auto found = by_name.find(option.name);
    return found == by_name.end() ? option.usual : std::get<T>(found->second);
  }
  // For an option that has a default, or that has been set.
  template <typename T>
  T Get(const Option<T>& option) const {
    return Find(option).value();
  }
  template <typename T>
  void Set(const Option<T>& option, std::type_identity_t<T> value) {
    by_name[std::string(option.name)] = std::move(value);
  }
  template <typename T>
  OptionValues With(const Option<T>& option, std::type_identity_t<T> value) const {
    OptionValues values = *this;
    values.Set(option, std::move(value));
    return values;
  }

  // Refuses an option that `method` has not `declared`, or that is out of range. Adds the defaults.
  void Resolve(std::string_view method, std::span<const AnyOption> declared);

  // Spells out the values for a plan id. Defaults are left out, so a new option changes no old id.
  std::string IdText(std::span<const AnyOption> declared) const;

  std::map<std::string, OptionValue, std::less<>> by_name;
};

std::string_view NameOf(const AnyOption& option);

}  // namespace varibatch
