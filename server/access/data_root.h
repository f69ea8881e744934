#pragma once

#include <filesystem>

#include "core/io/read_dataset.h"

namespace varibatch::server {

// Turns the paths that a client gave into paths that the server may read. Throws
// kPermissionDenied unless each, with its links followed, is under `root`, as is everything in a
// folder. A missing file is refused in the same words, which tell nothing about other folders.
DatasetSource ConfineToDataRoot(const std::filesystem::path& root, DatasetSource source);

}  // namespace varibatch::server
