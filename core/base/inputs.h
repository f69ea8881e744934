#pragma once

#include <concepts>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "core/base/hash.h"

namespace varibatch {

// All that a shared structure is made from. With the structure's type, that is its key.
//
// An input is a number, an enumerator, the id of some content, anything that has an id (or a
// pointer to it, which may be null), or a list of these. No two different lists are spelled alike.
class Inputs {
 public:
  template <typename... Parts>
  Inputs(const Parts&... parts) {  // NOLINT(google-explicit-constructor): written as {a, b}
    (Add(parts), ...);
  }

  const std::string& id() const { return text_; }

 private:
  template <typename T>
  void Add(const T& part) {
    static_assert(!std::is_array_v<T>, "a structure is named by its type, not by a string");
    if constexpr (std::is_floating_point_v<T>) {
      Add(ExactText(part));
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      absl::StrAppend(&text_, static_cast<int64_t>(part), ";");
    } else if constexpr (std::convertible_to<T, std::string_view>) {
      absl::StrAppend(&text_, part.size(), ":", part);
    } else if constexpr (std::ranges::range<T>) {
      Add(std::ranges::size(part));
      for (const auto& each : part) Add(each);
    } else if constexpr (requires { part->id; }) {
      Add(part ? part->id : std::string());
    } else {
      Add(part.id());
    }
  }

  std::string text_;
};

}  // namespace varibatch
