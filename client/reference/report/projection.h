#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/data/dataset.h"

namespace varibatch::report {

// The rows' coordinates along their two leading principal directions, by power iteration.
std::array<std::vector<double>, 2> Project(const Dataset& data, std::span<const Index> rows);

}  // namespace varibatch::report
