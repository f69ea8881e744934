#pragma once

#include <span>
#include <string>
#include <vector>

#include "client/reference/compare/comparison.h"

namespace varibatch::compare {

struct Spread {
  double mean = 0;
  double deviation = 0;
};

// Of two values or more.
Spread SpreadOf(std::span<const double> values);

// The metric at the end of each of the method's runs, and the mean of those.
std::vector<double> Finals(const MethodResult& method, const std::string& metric);
double Mean(const MethodResult& method, const std::string& metric);

// The chance of a mean this far from zero, either way, if zero is the truth: Student's t test.
double PValue(std::span<const double> differences);

}  // namespace varibatch::compare
