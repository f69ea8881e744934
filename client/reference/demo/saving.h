#pragma once

#include <array>
#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "core/base/random.h"

// The generated jobs of `varibatch demo`.
namespace varibatch::demo {

constexpr int kRuns = 5;

struct Side {
  std::string name;
  // One for each run.
  std::vector<double> costs{};
  // The picture's x and y, from the first run.
  std::vector<std::array<double, 2>> points{};
};

// What one job costs without Varibatch and with it.
struct Saving {
  std::string title;
  std::string description;
  std::string python;
  std::string unit;
  // The picture's title and its axes.
  std::string picture;
  std::string x;
  std::string y;
  Side shuffle;
  Side ours;
};

// By Box and Muller's method.
inline float Normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - random.Unit()));
  return static_cast<float>(radius * std::cos(2 * std::numbers::pi * random.Unit()));
}

}  // namespace varibatch::demo
