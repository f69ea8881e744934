#include "server/state/structure_files.h"

#include <gtest/gtest.h>
#include <unistd.h>

namespace varibatch::server {
namespace {

class StructureFilesTest : public testing::Test {
 protected:
  static constexpr Index kCapacity = 25'000;
  static constexpr double kCostly = 10;

  void TearDown() override { std::filesystem::remove_all(folder); }

  const std::filesystem::path folder = absl::StrCat(testing::TempDir(), "structures-", getpid());
  const std::vector<std::byte> bytes = std::vector(10'000, std::byte{7});
  const StructureStore::Parts parts = {bytes, {}};
};

TEST_F(StructureFilesTest, OnlyTheBuildThatWroteAStructureReadsIt) {
  StructureFiles(folder, kCapacity, "old").Save("key", parts, kCostly);
  const auto loaded = StructureFiles(folder, kCapacity, "old").Load("key");
  ASSERT_EQ(loaded.size(), 2);
  EXPECT_TRUE(std::ranges::equal(loaded[0], bytes));
  EXPECT_TRUE(loaded[1].empty());
  EXPECT_TRUE(StructureFiles(folder, kCapacity, "new").Load("key").empty());
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST_F(StructureFilesTest, DeclinesWhatIsCheapOrTooLarge) {
  StructureFiles files(folder, kCapacity, "build");
  files.Save("cheap", parts, 1e-3);
  files.Save("large", {bytes, bytes, bytes}, kCostly);
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST_F(StructureFilesTest, DropsTheLeastRecentlyUsedAtCapacity) {
  StructureFiles files(folder, kCapacity, "build");
  files.Save("used", parts, kCostly);
  files.Save("idle", parts, kCostly);
  files.Load("used");
  files.Save("new", parts, kCostly);
  EXPECT_TRUE(files.Load("idle").empty());
  EXPECT_FALSE(files.Load("used").empty());
  EXPECT_FALSE(files.Load("new").empty());
}

TEST_F(StructureFilesTest, RemembersTheOrderOfUseAcrossARestart) {
  for (const auto& [used, idle] : {std::pair{"a", "b"}, {"b", "a"}}) {
    std::filesystem::remove_all(folder);
    {
      StructureFiles before(folder, kCapacity, "build");
      before.Save(used, parts, kCostly);
      before.Save(idle, parts, kCostly);
      before.Load(used);
    }
    StructureFiles after(folder, kCapacity, "build");
    after.Save("new", parts, kCostly);
    EXPECT_TRUE(after.Load(idle).empty());
    EXPECT_FALSE(after.Load(used).empty());
  }
}

TEST_F(StructureFilesTest, AFailedWriteIsNoError) {
  StructureFiles files(folder, kCapacity, "build");
  std::filesystem::remove(folder);
  files.Save("key", parts, kCostly);
  EXPECT_TRUE(files.Load("key").empty());
}

}  // namespace
}  // namespace varibatch::server
