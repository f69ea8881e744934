#pragma once

#include <cstdio>
#include <ctime>
#include <filesystem>
#include <memory>

#include "core/data/dataset.h"

namespace varibatch::server {

// Notices when someone writes into the file that a dataset is mapped from, which would change its
// batches under the same plan id. A file that is renamed over it is another file, and harmless.
class FileWatch {
 public:
  FileWatch(const std::filesystem::path& path, const std::shared_ptr<const Dataset>& dataset);

  // Cheap unless the file has been modified. Raises SIGBUS if a mapped file has been cut short.
  bool DatasetChanged();

 private:
  timespec ModificationTime() const;

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::weak_ptr<const Dataset> dataset_;
  timespec modified_;
};

}  // namespace varibatch::server
