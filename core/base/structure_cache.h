#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/synchronization/mutex.h"
#include "core/base/error.h"
#include "core/base/lru_map.h"
#include "core/base/types.h"

namespace varibatch {

class Computation;
class StructureStore;

// Prepared structures, each built once and shared by all who ask. Reached through
// Computation::Share. Thread-safe.
class StructureCache {
 public:
  using Value = std::shared_ptr<const void>;

  // `store`, if given, outlives the cache and backs the structures that are Storable.
  explicit StructureCache(StructureStore* store = nullptr) : store_(store) {}
  StructureStore* store() const { return store_; }

  Value Get(const std::string& key, Computation& computation, const std::function<Value()>& build);

  // Drops the least recently used structure that nobody holds; false if there is none.
  // With `containing`, only among keys that contain that text.
  bool EvictOne(std::string_view containing = "");

  // How many structures have been built or loaded so far.
  Index builds() const;

 private:
  // Read and written only under mutex_.
  struct Entry {
    Value value;
    // Set while the structure is being built.
    Computation* builder = nullptr;
    int waiters = 0;
    std::optional<Error> refusal;
  };

  void WaitForBuilder(Entry& entry, Computation& computation) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EndBuild(const std::string& key, Entry& entry, Value value, std::optional<Error> refusal);

  StructureStore* store_;
  mutable absl::Mutex mutex_;
  absl::CondVar built_;
  LruMap<std::shared_ptr<Entry>> entries_ ABSL_GUARDED_BY(mutex_);
  Index builds_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace varibatch
