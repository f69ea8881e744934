#include "server/state/state_directory.h"

#include <sys/file.h>

#include <cerrno>
#include <system_error>

#include "core/base/hash.h"

namespace varibatch::server {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void FailToUse(const fs::path& path, const std::error_code& error) {
  Fail(Reason::kStorageFailed, "cannot use ", path.native(), " as the state directory (",
       error.message(), "); give --state-dir a folder that this user may write to");
}

// The system releases the lock however the process ends.
std::shared_ptr<std::FILE> Lock(const fs::path& path) {
  try {
    CreateFolderDurably(path);
  } catch (const fs::filesystem_error& error) {
    FailToUse(path, error.code());
  }
  std::FILE* opened = std::fopen((path / "lock").c_str(), "ae");
  if (opened == nullptr) FailToUse(path, {errno, std::generic_category()});
  std::shared_ptr<std::FILE> file(opened, std::fclose);
  if (flock(fileno(opened), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno != EWOULDBLOCK) FailToUse(path, {errno, std::generic_category()});
  Fail(Reason::kStorageFailed, "another server is using the state directory ", path.native(),
       "; stop it, or give each server its own --state-dir");
}

std::string BuildId() { return HashText(MapFile("/proc/self/exe").bytes); }

}  // namespace

StateDirectory::StateDirectory(const fs::path& path, Index cache_bytes)
    : lock_(Lock(path)),
      build_id_(BuildId()),
      datasets_(path),
      structures_(path / "structures", cache_bytes, build_id_),
      files_(path / "files", build_id_) {}

}  // namespace varibatch::server
