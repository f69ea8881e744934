#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "core/base/lru_map.h"
#include "core/base/types.h"

namespace varibatch {

class Job;
class StructureStore;

// Prepared structures, each built once and shared by all who ask. Reached through Job::Share.
// Thread-safe.
class StructureCache {
 public:
  using Value = std::shared_ptr<const void>;

  // `store`, if given, outlives the cache and backs the structures that are Storable.
  explicit StructureCache(StructureStore* store = nullptr) : store_(store) {}
  StructureStore* store() const { return store_; }

  Value Get(const std::string& key, Job& job, const std::function<Value()>& build);

  // Drops the least recently used structure that nobody holds; false if there is none.
  // With `containing`, only among keys that contain that text.
  bool EvictOne(std::string_view containing = "");

  // How many structures have been built or loaded so far.
  Index builds() const;

 private:
  struct Entry {
    Value value;
    // Set while the structure is being built.
    Job* builder = nullptr;
    int waiters = 0;
    std::optional<Error> refusal;
  };

  void WaitForBuilder(Entry& entry, Job& job, std::unique_lock<std::mutex>& lock);
  void EndBuild(const std::string& key, Entry& entry, Value value, std::optional<Error> refusal);

  StructureStore* store_;
  mutable std::mutex mutex_;
  std::condition_variable built_;
  LruMap<std::shared_ptr<Entry>> entries_;
  Index builds_ = 0;
};

}  // namespace varibatch
