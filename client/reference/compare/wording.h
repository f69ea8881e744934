#pragma once

#include <string>
#include <vector>

#include "client/reference/compare/comparison.h"

// A comparison's figures as a table and as sentences.
namespace varibatch::compare {

// Such as "softmax, 300 steps of 50 rows, 5 seeds".
std::string Setting(const Comparison& comparison);

// A heading, then a row for each method.
std::vector<std::vector<std::string>> Table(const Comparison& comparison);

// Says to use `method`, what it gains over `rival`, and what it costs.
std::string Advice(const Comparison& comparison, const MethodResult& method,
                   const MethodResult& rival);
std::string NoGain(const Comparison& comparison);

}  // namespace varibatch::compare
