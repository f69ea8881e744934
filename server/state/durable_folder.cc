#include "server/state/durable_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <ranges>
#include <set>
#include <system_error>

#include "absl/cleanup/cleanup.h"

namespace varibatch::server {
namespace {

namespace fs = std::filesystem;

void Check(bool succeeded) {
  if (succeeded) return;
  const std::string cause = std::generic_category().message(errno);
  Fail(Reason::kStorageFailed, "the server cannot write to its state directory (", cause,
       "); delete a dataset, or have its operator make room");
}

void WriteAndSync(const fs::path& path, int flags, std::span<const std::string_view> pieces) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0600);
  Check(descriptor >= 0);
  const absl::Cleanup close_file = [descriptor] { close(descriptor); };
  for (std::string_view rest : pieces) {
    while (!rest.empty()) {
      const ssize_t written = write(descriptor, rest.data(), rest.size());
      Check(written >= 0 || errno == EINTR);
      if (written > 0) rest.remove_prefix(written);
    }
  }
  // Some file systems, such as network shares, cannot sync a folder and say so.
  const bool folder = (flags & O_DIRECTORY) != 0;
  Check(fsync(descriptor) == 0 || (folder && (errno == EINVAL || errno == ENOTSUP)));
}

void SyncFolder(const fs::path& folder) { WriteAndSync(folder, O_RDONLY | O_DIRECTORY, {}); }

}  // namespace

void CreateFolderDurably(const fs::path& folder) {
  fs::path partial;
  for (const fs::path& part : fs::absolute(folder)) {
    partial /= part;
    if (fs::create_directory(partial)) SyncFolder(partial.parent_path());
  }
}

DurableFolder::DurableFolder(fs::path folder, std::string extension)
    : folder_(std::move(folder)), extension_(std::move(extension)) {
  CreateFolderDurably(folder_);
  for (const fs::path& path : fs::directory_iterator(folder_)) {
    if (path.extension() == kPartial) fs::remove(path);
  }
}

std::vector<std::string> DurableFolder::Ids() const {
  std::vector<std::string> ids;
  for (const fs::path& path : fs::directory_iterator(folder_)) {
    if (path.extension() == extension_) ids.push_back(path.stem());
  }
  return ids;
}

void DurableFolder::Write(const std::string& id, std::span<const Section> sections) const {
  std::string header;
  WriteBytes(id, LayOutSections(sections, header));
}

void DurableFolder::WriteBytes(const std::string& id,
                               std::span<const std::string_view> pieces) const {
  const fs::path partial = folder_ / (id + kPartial);
  absl::Cleanup remove_partial = [&partial] { unlink(partial.c_str()); };
  WriteAndSync(partial, O_WRONLY | O_CREAT | O_TRUNC, pieces);
  Check(std::rename(partial.c_str(), PathOf(id).c_str()) == 0);
  std::move(remove_partial).Cancel();
  SyncFolder(folder_);
}

void DurableFolder::Adopt(const std::string& id, const fs::path& partial) const {
  WriteAndSync(partial, O_WRONLY, {});
  Check(std::rename(partial.c_str(), PathOf(id).c_str()) == 0);
  SyncFolder(folder_);
}

void DurableFolder::WriteAt(const std::string& id, Index offset,
                            std::span<const Section> record) const {
  Check(truncate(PathOf(id).c_str(), offset) == 0);
  std::string header;
  WriteAndSync(PathOf(id), O_WRONLY | O_APPEND, LayOutSections(record, header));
}

void DurableFolder::Remove(const std::string& id) const {
  Check(unlink(PathOf(id).c_str()) == 0 || errno == ENOENT);
  SyncFolder(folder_);
}

void DurableFolder::Discard(const std::string& id) const { unlink(PathOf(id).c_str()); }

std::vector<std::string> DurableFolder::IdsByAge() const {
  std::set<std::pair<std::filesystem::file_time_type, std::string>> dated;
  for (const std::string& id : Ids()) {
    // A file that has no time sorts first, and its reader will find what is wrong with it.
    std::error_code ignored;
    dated.emplace(std::filesystem::last_write_time(PathOf(id), ignored), id);
  }
  const auto ids = std::views::values(dated);
  return {ids.begin(), ids.end()};
}

void DurableFolder::Touch(const std::string& id) const {
  std::error_code ignored;
  std::filesystem::last_write_time(PathOf(id), std::filesystem::file_time_type::clock::now(),
                                   ignored);
}

}  // namespace varibatch::server
