#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/data/dataset.h"
#include "server/state/durable_folder.h"

namespace varibatch::server {

// Named datasets on disk. Each content is one file; a small file for each name points to it, and
// writing that file is what commits a change. For one thread at a time.
class DatasetFiles {
 public:
  struct Stored {
    std::string name;
    // Null if the content is damaged.
    std::shared_ptr<const Dataset> dataset;
    std::string damage;
  };

  explicit DatasetFiles(const std::filesystem::path& state_directory);

  // Reads every dataset, and removes content that no name points to. Call it once, first.
  std::vector<Stored> Restore();

  // Damaged files that leave even the dataset's name unknown.
  Index lost_names() const { return std::ssize(lost_names_); }

  // Both throw kStorageFailed, and then the name keeps what it had.
  void Save(const std::string& name, const Dataset& dataset);
  void Remove(const std::string& name);

 private:
  void ReadNames();
  Stored ReadContent(const std::string& storage_id) const;
  void DiscardIfUnnamed(const std::string& storage_id) const;

  DurableFolder contents_;
  DurableFolder names_;
  // By name.
  std::map<std::string, std::string> storage_ids_;
  std::set<std::string> lost_names_;
};

}  // namespace varibatch::server
