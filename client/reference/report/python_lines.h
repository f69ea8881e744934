#pragma once

#include <string>
#include <vector>

#include "client/reference/compare/comparison.h"

namespace varibatch::report {

// The Python that asks for a method's batches, after a comment that says where each line goes.
// `dataset` is the name to ask a server for. Empty for the reshuffle, and for a sampler that is not
// Varibatch's.
std::vector<std::string> PythonLines(const compare::Comparison& comparison,
                                     const compare::MethodResult& method,
                                     const std::string& dataset);

}  // namespace varibatch::report
