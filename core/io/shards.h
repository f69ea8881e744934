#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/io/table.h"

namespace varibatch::io {

// Reads a file, or the data files of a folder one after another in natural order of their names,
// which are added to `shard_names`. An error's message begins with the file at fault.
Table ReadPath(const std::filesystem::path& path, const Request& request,
               std::vector<std::string>& shard_names);

}  // namespace varibatch::io
