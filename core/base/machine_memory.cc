#include "core/base/machine_memory.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "absl/strings/str_split.h"

namespace varibatch {

std::optional<Index> CgroupMemoryLimit(const std::filesystem::path& root) {
  std::optional<Index> lowest;
  const auto take = [&](std::istream&& text) {
    if (Index bytes = 0; text >> bytes) lowest = std::min(bytes, lowest.value_or(bytes));
  };
  const auto read_folder = [&](const std::filesystem::path& folder) {
    take(std::ifstream(folder / "memory.max"));
    take(std::ifstream(folder / "memory.limit_in_bytes"));
    // Version 1 also tells of parents that a container cannot see.
    std::ifstream statistics(folder / "memory.stat");
    for (std::string word; statistics >> word && word != "hierarchical_memory_limit";) continue;
    take(std::move(statistics));
  };
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // The hierarchy's number, its controllers (none in version 2), and the group's path.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    std::filesystem::path folder = root / "sys/fs/cgroup" / fields[1];
    read_folder(folder);
    for (const auto& name : std::filesystem::path(fields[2]).relative_path()) {
      read_folder(folder /= name);
    }
  }
  return lowest;
}

Index AvailableMemory() {
  const Index machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
  return std::min(machine, CgroupMemoryLimit().value_or(machine));
}

}  // namespace varibatch
