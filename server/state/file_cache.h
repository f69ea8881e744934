#pragma once

#include <set>
#include <string>

#include "core/io/read_dataset.h"
#include "server/state/durable_folder.h"

namespace varibatch::server {

// What was read from start-up files, so that a restart need not read them again. It is a cache:
// anything doubtful is read anew. For one thread at a time.
class FileCache {
 public:
  // What another build has read is dropped, since it may read files differently.
  FileCache(const std::filesystem::path& folder, std::string build_id)
      : folder_(folder),
        records_(folder, ".vbfile"),
        features_(folder, ".vbfeatures"),
        build_id_(std::move(build_id)) {}

  const std::filesystem::path& folder() const { return folder_; }

  // Frees the disk of all other names' files.
  void KeepOnly(const std::set<std::string>& names) const;

  // As ReadDataset, but nothing that happens to the files afterwards changes the result.
  std::shared_ptr<const Dataset> Read(const std::string& name, DatasetSource source,
                                      std::string& summary) const;

 private:
  std::shared_ptr<const Dataset> Recall(const std::string& id, std::string_view key,
                                        std::string& summary) const;
  void Record(const std::string& id, std::string_view key, const Dataset& dataset, Index offset,
              std::string_view summary) const;

  std::filesystem::path folder_;
  DurableFolder records_;
  // Each is the copy of a file in which the features lie as they are served, or else just they.
  DurableFolder features_;
  std::string build_id_;
};

}  // namespace varibatch::server
