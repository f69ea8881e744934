#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/synchronization/mutex.h"
#include "core/data/dataset.h"
#include "core/data/signals.h"
#include "server/signals/live_jobs.h"
#include "server/signals/shared_by_key.h"
#include "server/signals/shelf.h"

namespace varibatch::server {

// Snapshots of signals, by their dataset's content and their id. Thread-safe.
class Snapshots {
 public:
  Snapshots(const std::filesystem::path& folder, Shelf::Capacity capacity, const LiveJobs& jobs)
      : shelf_(
            folder, capacity, [this](const std::string& key) { return open_.Held(key); },
            [&jobs](const std::string& key) { return jobs.Need(key); }) {}

  // Its name on the shelf. Only one that the shelf has, or of our own hash, ever becomes a path.
  static std::string KeyOf(const Dataset& dataset, const std::string& id) {
    return absl::StrCat(dataset.content_id, "-", id);
  }

  void Put(const Dataset& dataset, const Signals& signals);

  // Null for an empty id. Throws kSignalsNotFound. It is not evicted while the result is held.
  std::shared_ptr<const Signals> Find(const Dataset& dataset, const std::string& id);
  // Unset if it is absent. Counts as a use, without reading the values.
  std::optional<SignalForm> FormOf(const Dataset& dataset, const std::string& id);

  // Takes a content id, or one snapshot's key.
  void Forget(const std::string& id) { shelf_.RemoveIdleContaining(id); }

  // Throws kDatasetDamaged. The values stay in the record's memory.
  static std::shared_ptr<const Signals> Decode(const SectionFile& record, Index dataset_rows);

 private:
  struct Open {
    absl::Mutex mutex;
    std::shared_ptr<const Signals> signals ABSL_GUARDED_BY(mutex);
  };

  SharedByKey<Open> open_;
  Shelf shelf_;
};

[[noreturn]] void FailSignalsNotFound(std::string_view id);

}  // namespace varibatch::server
