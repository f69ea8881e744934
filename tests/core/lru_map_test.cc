#include "core/base/lru_map.h"

#include <gtest/gtest.h>

#include <memory>
#include <string>

namespace varibatch {
namespace {

std::string KeysInOrder(const auto& entries) {
  std::string keys;
  for (const auto& entry : entries) keys += entry.key;
  return keys;
}

class LruMapTest : public testing::Test {
 protected:
  LruMapTest() {
    map.Put("a", 1) = 10;
    map.Put("b", 2) = 20;
    map.Put("c", 4) = 30;
  }

  LruMap<int> map;
};

TEST_F(LruMapTest, UseAndPutCountAsUsesButPeekDoesNot) {
  EXPECT_EQ(map.Peek("a")->value, 10);
  EXPECT_EQ(KeysInOrder(map), "abc");
  EXPECT_EQ(map.Use("a")->value, 10);
  EXPECT_EQ(KeysInOrder(map), "bca");
  map.Put("b", 2);
  EXPECT_EQ(KeysInOrder(map), "cab");
}

TEST_F(LruMapTest, AnAbsentKeyChangesNothing) {
  EXPECT_EQ(map.Peek("d"), nullptr);
  EXPECT_EQ(map.Use("d"), nullptr);
  EXPECT_FALSE(map.Take("d"));
  EXPECT_EQ(KeysInOrder(map), "abc");
  EXPECT_EQ(map.bytes(), 7);
}

TEST_F(LruMapTest, PutResizesAnEntryAndKeepsItsValue) {
  EXPECT_EQ(map.Put("b", 8), 20);
  EXPECT_EQ(map.size(), 3);
  EXPECT_EQ(map.bytes(), 13);
  EXPECT_EQ(map.Take("b")->bytes, 8);
  EXPECT_EQ(map.bytes(), 5);
  EXPECT_EQ(map.Put("b", 0), 0);
}

TEST_F(LruMapTest, TakesTheOldestThatMayGo) {
  EXPECT_FALSE(map.TakeOldest([](const auto& entry) { return entry.value > 30; }));
  EXPECT_EQ(map.TakeOldest([](const auto& entry) { return entry.value > 10; })->key, "b");
  EXPECT_EQ(map.TakeOldest()->key, "a");
  EXPECT_EQ(map.TakeOldest()->key, "c");
  EXPECT_FALSE(map.TakeOldest());
  EXPECT_EQ(map.bytes(), 0);
}

TEST_F(LruMapTest, TakesAllThatMayGo) {
  EXPECT_EQ(KeysInOrder(map.TakeAll([](const auto& entry) { return entry.key != "b"; })), "ac");
  EXPECT_EQ(KeysInOrder(map), "b");
  EXPECT_EQ(map.Peek("a"), nullptr);
  EXPECT_EQ(map.bytes(), 2);
}

TEST(LruMap, OwnsItsKeysAndHandsOverItsValues) {
  LruMap<std::unique_ptr<int>> map;
  std::string key = "first";
  map.Put(key, 0) = std::make_unique<int>(7);
  key = "other";
  EXPECT_EQ(map.Peek(key), nullptr);
  EXPECT_EQ(*map.Take("first")->value, 7);
}

}  // namespace
}  // namespace varibatch
