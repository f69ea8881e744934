#include "server/datasets/file_reader.h"

#include <cstdlib>

#include "server/state/user_file.h"

namespace varibatch::server {
namespace {

// /tmp is often in memory.
std::filesystem::path LargeTemporaries() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
}

}  // namespace

std::shared_ptr<const Dataset> FileReader::ReadAtStartUp(const std::string& name,
                                                         DatasetSource source,
                                                         std::string& summary) const {
  source.keep_halves = true;
  if (cache_ != nullptr) return cache_->Read(name, std::move(source), summary);
  return Read(std::move(source), nullptr, summary);
}

std::shared_ptr<const Dataset> FileReader::ReadIntoMemory(DatasetSource source, const Guard& guard,
                                                          std::string& summary) const {
  source.copy = true;
  return Read(std::move(source), guard, summary);
}

std::shared_ptr<const Dataset> FileReader::Read(DatasetSource source, const Guard& guard,
                                                std::string& summary) const {
  source.open = [&](const std::filesystem::path& path) -> SharedBytes {
    const UserFile file(path);
    if (guard) guard(file.RealPath());
    const UserFile::Copy copy =
        file.CopyInto(cache_ != nullptr ? cache_->folder() : LargeTemporaries(), false);
    return {copy.owner, copy.bytes};
  };
  ReadReport report;
  auto dataset = ReadDataset(source, &report);
  summary = std::move(report.summary);
  return dataset;
}

}  // namespace varibatch::server
