#pragma once

#include <string>
#include <vector>

#include "client/reference/compare/comparison.h"

namespace varibatch::compare {

struct Verdict {
  // A heading, then a row for each method.
  std::vector<std::vector<std::string>> table;
  // The name of the method to use.
  std::string choice;
  std::string recommendation;
};

// A method is recommended only if, seed by seed, the 95% interval of its gain over the best
// baseline lies above zero. Methods at another batch size are shown and not judged. Needs two seeds
// or more.
Verdict Judge(const Comparison& comparison);

}  // namespace varibatch::compare
