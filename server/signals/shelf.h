#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "core/base/lru_map.h"
#include "server/state/durable_folder.h"

namespace varibatch::server {

// A bounded set of items, each a list of records in the section format. They lie in a folder, or
// else in memory that counts against the budget. Threads may work on different items at once.
class Shelf {
 public:
  struct Capacity {
    Index items;
    Index bytes;
  };

  using Test = std::function<bool(const std::string& id)>;

  // To make room, the least recently used items go, but none that is `in_use` or `promised`. One
  // that is promised is not refused for the number of items. A caller must keep the item that it
  // works on in use. With an empty `folder`, nothing is durable.
  Shelf(const std::filesystem::path& folder, Capacity capacity, Test in_use, Test promised);

  // An item's first records; none if it is absent or unreadable. Counts as a use.
  std::vector<SectionFile> Read(const std::string& id, size_t most_records = SIZE_MAX);
  // 0 if it is absent.
  Index BytesOf(const std::string& id) const;

  // If either throws, the item is as it was. Append needs an item that exists.
  void Replace(const std::string& id, std::span<const Section> record);
  void Append(const std::string& id, std::span<const Section> record);

  void Remove(const std::string& id);
  void RemoveIdleContaining(std::string_view text);

 private:
  void Store(const std::string& id, std::span<const Section> record, bool append);
  void Resize(const std::string& id, Index bytes);
  void Erase(const std::string& id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Capacity capacity_;
  const Test in_use_;
  const Test promised_;
  std::optional<DurableFolder> folder_;
  mutable absl::Mutex mutex_;
  // An item's records are held here only if there is no folder.
  LruMap<std::vector<SharedBytes>> items_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace varibatch::server
