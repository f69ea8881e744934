#pragma once

#include <CLI/CLI.hpp>
#include <set>
#include <string>
#include <vector>

#include "client/cli/flags.h"

// The methods and their options as sampler.proto defines them, so that a new one needs no code.
namespace varibatch::cli {

std::vector<std::string> MethodNames();

// Adds a flag for each plain field of the specification and of the methods' messages, unless the
// command has one. Its help is the field's comment. If `only` names fields, the others get none.
void AddOptionFlags(CLI::App& command, const std::string& group, OptionFlags& given,
                    const std::set<std::string_view>& only = {});

CLI::Option* AddMixChangesFlag(CLI::App& command, std::vector<v1::MixChange>& changes);

}  // namespace varibatch::cli
