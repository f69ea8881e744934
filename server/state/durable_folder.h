#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "server/state/section_file.h"

namespace varibatch::server {

// Of a file that is still being written.
constexpr const char* kPartial = ".vbpartial";

// Creates a folder and its parents so that they outlast a power cut.
void CreateFolderDurably(const std::filesystem::path& folder);

// Section files named ID.EXTENSION in one folder. A crash leaves each whole, old or new. Files
// with other extensions are never touched. Threads may work on different ids at once.
class DurableFolder {
 public:
  // Creates the folder, and removes what interrupted writes left behind.
  DurableFolder(std::filesystem::path folder, std::string extension);

  std::filesystem::path PathOf(const std::string& id) const { return folder_ / (id + extension_); }
  std::vector<std::string> Ids() const;
  // The same, from the least recently written or touched to the most.
  std::vector<std::string> IdsByAge() const;
  // Records a use in the file's time, for IdsByAge in a later run. A failure is ignored.
  void Touch(const std::string& id) const;
  SectionFile Read(const std::string& id) const { return SectionFile(MapFile(PathOf(id))); }

  // Each is on the disk when it returns, or throws kStorageFailed.
  void Write(const std::string& id, std::span<const Section> sections) const;
  // The same for a file of another format, and for one that lies in this folder as a partial file.
  void WriteBytes(const std::string& id, std::span<const std::string_view> pieces) const;
  void Adopt(const std::string& id, const std::filesystem::path& partial) const;
  // Makes the file its first `offset` bytes and then this record, which a crash may cut short.
  void WriteAt(const std::string& id, Index offset, std::span<const Section> record) const;
  void Remove(const std::string& id) const;

  // For a file that would do no harm if it stayed.
  void Discard(const std::string& id) const;

 private:
  std::filesystem::path folder_;
  std::string extension_;
};

}  // namespace varibatch::server
