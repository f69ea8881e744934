#pragma once

#include <atomic>
#include <filesystem>
#include <string>
#include <variant>

#include "absl/synchronization/mutex.h"
#include "core/base/lru_map.h"
#include "core/base/structure_store.h"
#include "server/state/durable_folder.h"

namespace varibatch::server {

// Prepared structures on disk: a cache, so anything doubtful is dropped and built again.
// Thread-safe.
class StructureFiles : public StructureStore {
 public:
  // Keeps at most `capacity` bytes. Drops the files that a build other than `build_id` wrote,
  // whose structures may have another layout or meaning.
  StructureFiles(const std::filesystem::path& folder, Index capacity, std::string build_id);

  OwnedParts Load(const std::string& key) override;
  void Save(const std::string& key, const Parts& parts, double build_seconds) override;

  // Drops the structures whose keys contain `text`.
  void DropContaining(std::string_view text);

  Index loads() const { return loads_; }

 private:
  void Adopt(const std::string& id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Drop(const std::string& key);
  void MakeRoom(Index bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const DurableFolder folder_;
  const Index capacity_;
  const std::string build_id_;
  std::atomic<Index> loads_ = 0;
  absl::Mutex mutex_;
  // The files' keys and sizes. Their contents stay on disk.
  LruMap<std::monostate> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace varibatch::server
