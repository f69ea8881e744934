#pragma once

#include <functional>

#include "server/state/file_cache.h"

namespace varibatch::server {

// Reads users' files only through copies that nobody else can write.
class FileReader {
 public:
  // Is told each file's real path before it is read, and throws to refuse it.
  using Guard = std::function<void(const std::filesystem::path&)>;

  // Without a cache, the copies lie in the folder for large temporary files.
  explicit FileReader(const FileCache* cache) : cache_(cache) {}

  // The features may stay in their copy, so they may be larger than memory.
  std::shared_ptr<const Dataset> ReadAtStartUp(const std::string& name, DatasetSource source,
                                               std::string& summary) const;
  std::shared_ptr<const Dataset> ReadIntoMemory(DatasetSource source, const Guard& guard,
                                                std::string& summary) const;

 private:
  std::shared_ptr<const Dataset> Read(DatasetSource source, const Guard& guard,
                                      std::string& summary) const;

  const FileCache* cache_;
};

}  // namespace varibatch::server
