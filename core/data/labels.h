#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/buffer.h"

namespace varibatch {

// Orders text as people do: integers by value, and "part-2" before "part-10".
bool NaturalLess(std::string_view a, std::string_view b);

// One class for each row. Classes are numbered in natural order of their names, so the same
// labels give the same classes whether they came as integers or as text.
struct Labels {
  static constexpr Index kMostClasses = Index{1} << 22;
  static constexpr size_t kLongestName = 200;

  // Row i has the label names[codes[i]], or the integer codes[i] if there are no names.
  static Labels From(std::span<const int64_t> codes, std::span<const std::string> names = {});

  bool empty() const { return classes.empty(); }
  Index class_count() const { return std::ssize(names); }

  Buffer<int32_t> classes;
  // By class.
  std::vector<std::string> names;
  std::vector<Index> sizes;
};

}  // namespace varibatch
