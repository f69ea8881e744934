#pragma once

#include <span>

#include "core/kernel/kernel.h"
#include "core/plan/scope.h"

// Each kind of target as a weight for each row, in proportion to its probability.
namespace varibatch {

// The rows that `scope` admits, in order. Empty if that is all of them. Refuses none.
Buffer<int32_t> AdmittedRows(Index rows, const Scope& scope);

// Where the sources' shares are given, classes are equal within each source.
Buffer<double> BalancedWeights(const Dataset& dataset, const Scope& scope);
Buffer<double> FlatWeights(const Kernel& kernel, const Scope& scope, Computation& computation);
Buffer<double> AttributeWeights(const Attribute& attribute);

// Refuses anything but a weight for each row, finite and not negative, and some positive.
void CheckWeights(std::span<const double> weights, Index rows);

// Clears the rows that `scope` does not admit, and gives each source its share of the rest.
Buffer<double> WithinScope(Buffer<double> weights, const Scope& scope);

// Refuses a source that has a share, and no weight in `by_source` to spread it over.
void RequireEverySource(std::span<const double> by_source, const Scope& scope);

}  // namespace varibatch
