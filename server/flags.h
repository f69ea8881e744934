#pragma once

#include <optional>

#include "server/options.h"

namespace varibatch::server {

// Fills `options` from the command line and the VARIBATCH_* variables. Returns the exit status if
// the program has nothing more to do, as after --help or a mistake.
std::optional<int> ParseFlags(int argc, char** argv, Options& options);

}  // namespace varibatch::server
