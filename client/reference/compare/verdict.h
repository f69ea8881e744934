#pragma once

#include <string>
#include <vector>

#include "client/reference/compare/comparison.h"

namespace varibatch::compare {

struct Verdict {
  // A heading, then a row for each method.
  std::vector<std::vector<std::string>> table;
  // For each method, that of its difference from the reshuffle, seed by seed.
  std::vector<double> p_values;
  // What a p-value must be below: 5%, divided among the methods that are judged (Bonferroni).
  double significance_level;
  // The method to use, among those of the comparison.
  const MethodResult* choice;
  std::string recommendation;
};

// A method is recommended only if its gain over the reshuffle and over the best baseline is
// significant. Methods with another batch size or number of parts are shown and not judged. Needs
// two seeds or more.
Verdict Judge(const Comparison& comparison);

}  // namespace varibatch::compare
