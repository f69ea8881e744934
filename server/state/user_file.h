#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <string>

#include "core/io/mapped_file.h"

namespace varibatch::server {

// A regular file that someone else may change at any time. So it is never mapped: a write would
// change what is served, and cutting it short would end the process. Errors leave it to the caller
// to name the file.
class UserFile {
 public:
  // A mapped file that only this process writes.
  struct Copy : SharedBytes {
    // Empty unless it was asked for. The name goes with the last owner.
    std::filesystem::path path;
  };

  explicit UserFile(const std::filesystem::path& path);
  UserFile(const UserFile&) = delete;
  UserFile& operator=(const UserFile&) = delete;
  ~UserFile();

  // Of the file that was opened, whatever has become of the links that led to it.
  std::filesystem::path RealPath() const;

  // Refuses a file that is seen to change meanwhile.
  Copy CopyInto(const std::filesystem::path& folder, bool with_name) const;

  // Quick to make, and another once the file has been written to.
  std::string Fingerprint() const;

 private:
  struct stat Status() const;
  std::string_view ReadAt(off_t offset, std::string& room) const;

  int descriptor_;
};

}  // namespace varibatch::server
