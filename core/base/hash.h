#pragma once

#include <span>
#include <string>
#include <string_view>

namespace varibatch {

// The 128-bit XXH3 hash as 32 hexadecimal digits. It guards against accidents, not attackers.
std::string HashText(std::string_view bytes);

template <typename T>
std::string HashValues(std::span<const T> values) {
  return HashText({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

// A number as text that loses no bits, for the keys that name plans and prepared structures.
std::string ExactText(double value);

}  // namespace varibatch
