#pragma once

#include <filesystem>

#include "core/io/table.h"

namespace varibatch::io {

// Reads a file, or the data files of a folder one after another in natural order of their names.
// An error's message begins with the file at fault.
void ReadPath(const std::filesystem::path& path, Table& table);

}  // namespace varibatch::io
