#pragma once

#include <filesystem>
#include <optional>

#include "core/base/types.h"

namespace varibatch {

// The lowest memory limit of this process's cgroup and of its parents, as far as they can be seen.
// /proc and /sys are looked for under `root`.
std::optional<Index> CgroupMemoryLimit(const std::filesystem::path& root = "/");

// The machine's memory, or that limit if it is less.
Index AvailableMemory();

}  // namespace varibatch
