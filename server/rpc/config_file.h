#pragma once

#include <filesystem>
#include <vector>

#include "server/options.h"

namespace varibatch::server {

// The datasets that a --config file lists: the Config message, as JSON.
std::vector<NamedSource> ReadConfigFile(const std::filesystem::path& path);

}  // namespace varibatch::server
