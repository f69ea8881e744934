#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "core/data/dataset.h"
#include "server/monitoring/stopwatch.h"
#include "server/state/dataset_files.h"

namespace varibatch::server {

// The datasets by name. A caller keeps the version it found for as long as it likes. Thread-safe,
// and a reader never waits for the disk.
class Registry {
 public:
  using Entry = DatasetFiles::Stored;

  // With `files`, changes are durable when they return. `forget` drops whatever is idle of all
  // that was derived from one of a dataset's Ids(), once no named dataset has that id.
  Registry(Index most_datasets, DatasetFiles* files,
           std::function<void(const std::string& content_id)> forget)
      : most_datasets_(most_datasets), files_(files), forget_(std::move(forget)) {}

  // Takes in what the state directory holds.
  void Restore();
  // Adds a dataset that is read anew at each start, and so is not stored. An upload that replaced
  // it in an earlier run still does.
  void AddAtStartUp(const std::string& name, std::shared_ptr<const Dataset> dataset);

  // Throws what Put would for this name, so that an upload can be refused before its data.
  void CheckRoomFor(const std::string& name) const;
  // Adds or replaces. Equal datasets share one copy.
  void Put(const std::string& name, std::shared_ptr<const Dataset> dataset);
  // Adds rows to a dataset that had this content and so many rows, unless it has them already.
  std::shared_ptr<const Dataset> Append(const std::string& name, std::string_view content_id,
                                        Index rows, const Dataset& added);
  void Remove(const std::string& name);

  std::shared_ptr<const Dataset> Find(const std::string& name) const;
  // Up to `count` entries whose names sort after `after` and are `shown`.
  std::vector<Entry> List(const std::string& after, Index count,
                          const std::function<bool(const std::string& name)>& shown) const;
  Index size() const;
  Index damaged() const;

  // A dataset under a token's own name is removed once it has not been touched for so long.
  void Touch(const std::string& name);
  void RemoveIdle(double seconds);

  // Calls `forget` for each such content, and again on later calls until its last stream has ended.
  void ForgetRetired();

 private:
  Entry Lookup(const std::string& name) const;
  std::shared_ptr<const Dataset> SharedCopyOf(std::shared_ptr<const Dataset> dataset) const;
  void Store(const std::string& name, std::shared_ptr<const Dataset> dataset)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_mutex_);
  void Publish(const std::string& name, std::shared_ptr<const Dataset> dataset)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_mutex_);
  bool IsNamed(const std::string& content_id) const;
  void SweepRetired() ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_mutex_);

  const Index most_datasets_;
  DatasetFiles* const files_;
  const std::function<void(const std::string&)> forget_;
  std::atomic<Index> lost_names_ = 0;

  // Held for the whole of a change.
  absl::Mutex change_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  std::set<std::string> start_up_names_ ABSL_GUARDED_BY(change_mutex_);
  // By each of the dataset's Ids().
  std::multimap<std::string, std::weak_ptr<const Dataset>> retired_ ABSL_GUARDED_BY(change_mutex_);

  mutable absl::Mutex mutex_;
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  // Of those that expire.
  std::map<std::string, Stopwatch> idle_since_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace varibatch::server
