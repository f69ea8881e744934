#include "core/base/machine_memory.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <string>

namespace varibatch {
namespace {

std::optional<Index> LimitAmong(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = testing::TempDir() + "cgroups-" + std::to_string(getpid());
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const std::optional<Index> limit = CgroupMemoryLimit(root);
  std::filesystem::remove_all(root);
  return limit;
}

TEST(CgroupMemoryLimit, IsTheLowestOfTheGroupAndItsParents) {
  EXPECT_EQ(LimitAmong({{"proc/self/cgroup", "0::/team/computation/task\n"},
                        {"sys/fs/cgroup/team/memory.max", "3000\n"},
                        {"sys/fs/cgroup/team/computation/memory.max", "5000\n"},
                        {"sys/fs/cgroup/team/computation/task/memory.max", "max\n"},
                        {"sys/fs/cgroup/other/memory.max", "1000\n"}}),
            3000);
  EXPECT_EQ(LimitAmong({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/memory.max", "max\n"}}),
            std::nullopt);
}

TEST(CgroupMemoryLimit, InVersion1CountsParentsThatAContainerCannotSee) {
  EXPECT_EQ(LimitAmong({{"proc/self/cgroup", "5:cpu,cpuacct:/pods/a\n4:memory:/pods/a\n"},
                        {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"},
                        {"sys/fs/cgroup/memory/memory.stat",
                         "cache 10\nhierarchical_memory_limit 4000\ntotal_cache 10\n"}}),
            4000);
}

}  // namespace
}  // namespace varibatch
