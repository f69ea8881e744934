#include "core/plan/option.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/hash.h"

namespace varibatch {
namespace {

template <typename T>
void CheckOption(const Option<T>& option, const T& value) {
  if constexpr (std::is_same_v<T, double>) {
    if (option.highest == std::numeric_limits<double>::max() &&
        !(value >= option.lowest && value <= option.highest)) {
      Fail(Reason::kInvalidRequest, option.name, " is ", value,
           "; give a finite number of at least ", option.lowest, ", or leave it out");
    }
  }
  if constexpr (std::is_arithmetic_v<T>) {
    RequireRange(option.name, value, option.lowest, option.highest);
  }
}

// Text goes with its length, so that no two values are spelled alike.
std::string Spell(const std::string& text) { return absl::StrCat(text.size(), ":", text); }
std::string Spell(double number) { return ExactText(number); }
std::string Spell(std::integral auto number) { return absl::StrCat(number); }

std::string Spell(const Names& names) {
  std::string text;
  for (const std::string& name : names) absl::StrAppend(&text, Spell(name), ",");
  return text;
}

std::string Spell(const Shares& shares) {
  std::string text;
  for (const auto& [name, share] : shares) absl::StrAppend(&text, Spell(name), Spell(share), ",");
  return text;
}

}  // namespace

std::string_view NameOf(const AnyOption& option) {
  return std::visit([](const auto& typed) { return typed.name; }, option);
}

void OptionValues::Resolve(std::string_view method, std::span<const AnyOption> declared) {
  for (const auto& [name, value] : by_name) {
    if (std::ranges::find(declared, name, NameOf) != declared.end()) continue;
    Fail(Reason::kInvalidRequest, method, " takes no ", name,
         "; leave it out, or use a method that does, such as the default");
  }
  const auto resolve = [this](const auto& option) {
    const auto value = Find(option);
    if (!value) return;
    CheckOption(option, *value);
    Set(option, *value);
  };
  for (const AnyOption& option : declared) std::visit(resolve, option);
}

std::string OptionValues::IdText(std::span<const AnyOption> declared) const {
  std::map<std::string_view, std::string> spelled;
  const auto spell = [&](const auto& option) {
    const auto value = Find(option);
    if (option.in_plan_id && value != option.usual) spelled[option.name] = Spell(*value);
  };
  for (const AnyOption& option : declared) std::visit(spell, option);
  std::string text;
  for (const auto& [name, value] : spelled) absl::StrAppend(&text, "/", name, "=", value);
  return text;
}

}  // namespace varibatch
