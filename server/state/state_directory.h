#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>

#include "server/state/dataset_files.h"
#include "server/state/file_cache.h"
#include "server/state/structure_files.h"

namespace varibatch::server {

// What survives a restart. Created if need be, and locked against other servers while it is open.
class StateDirectory {
 public:
  StateDirectory(const std::filesystem::path& path, Index cache_bytes);

  DatasetFiles& datasets() { return datasets_; }
  StructureFiles& structures() { return structures_; }
  const FileCache& files() const { return files_; }

 private:
  std::shared_ptr<std::FILE> lock_;
  std::string build_id_;
  DatasetFiles datasets_;
  StructureFiles structures_;
  FileCache files_;
};

}  // namespace varibatch::server
