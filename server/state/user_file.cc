#include "server/state/user_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "core/base/error.h"
#include "core/base/inputs.h"
#include "server/state/durable_folder.h"

namespace varibatch::server {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void FailToRead() {
  Fail(Reason::kInvalidData, "cannot be read (", std::generic_category().message(errno),
       "); check the path and its permissions");
}

[[noreturn]] void FailToCopy(const fs::path& folder) {
  Fail(Reason::kStorageFailed, "cannot be copied into ", folder.native(), " (",
       std::generic_category().message(errno),
       "); the server keeps a copy of each file, so give it a --state-dir with room for one");
}

fs::path PathOf(int descriptor) { return absl::StrCat("/proc/self/fd/", descriptor); }

std::string VersionOf(const struct stat& status) {
  return Inputs(status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec).id();
}

// A write within the same tick of the file system's clock would leave the times as they are.
void AwaitNextTick(const timespec& changed) {
  const absl::Duration tick = changed.tv_nsec == 0 ? absl::Seconds(2) : absl::Milliseconds(20);
  absl::SleepFor(std::min(tick, absl::TimeFromTimespec(changed) + tick - absl::Now()));
}

}  // namespace

// Opening a named pipe would otherwise wait for a writer.
UserFile::UserFile(const fs::path& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) FailToRead();
  if (S_ISREG(Status().st_mode)) return;
  close(descriptor_);
  Fail(Reason::kInvalidData, "is not a regular file; save the data to a file and name that");
}

UserFile::~UserFile() { close(descriptor_); }

fs::path UserFile::RealPath() const { return fs::read_symlink(PathOf(descriptor_)); }

struct stat UserFile::Status() const {
  struct stat status{};
  fstat(descriptor_, &status);
  return status;
}

std::string_view UserFile::ReadAt(off_t offset, std::string& room) const {
  const ssize_t count = TEMP_FAILURE_RETRY(pread(descriptor_, room.data(), room.size(), offset));
  if (count < 0) FailToRead();
  return {room.data(), static_cast<size_t>(count)};
}

UserFile::Copy UserFile::CopyInto(const fs::path& folder, bool with_name) const {
  std::string path = folder / absl::StrCat("varibatch-XXXXXX", kPartial);
  const int copy = mkostemps(path.data(), static_cast<int>(std::strlen(kPartial)), O_CLOEXEC);
  if (copy < 0) FailToCopy(folder);
  const absl::Cleanup close_copy = [copy] { close(copy); };
  if (!with_name) unlink(std::exchange(path, "").c_str());
  const std::shared_ptr<SharedBytes> mapped(new SharedBytes, [path](const SharedBytes* bytes) {
    if (!path.empty()) unlink(path.c_str());
    delete bytes;
  });
  const struct stat before = Status();
  std::string room(size_t{1} << 20, 0);
  for (off_t offset = 0; offset < before.st_size;) {
    const std::string_view block = ReadAt(offset, room);
    if (block.empty()) break;
    const ssize_t written = TEMP_FAILURE_RETRY(write(copy, block.data(), block.size()));
    if (written < 0) FailToCopy(folder);
    offset += written;
  }
  if (VersionOf(Status()) != VersionOf(before)) {
    Fail(Reason::kInvalidData, "changed while it was being read; try again once it is written");
  }
  *mapped = MapFile(PathOf(copy));
  return {{mapped, mapped->bytes}, path};
}

std::string UserFile::Fingerprint() const {
  // A write through a memory map sets the times only if its page has been written out since the
  // last one.
  fdatasync(descriptor_);
  const struct stat status = Status();
  AwaitNextTick(status.st_ctim);
  std::string text = Inputs(VersionOf(status), status.st_ctim.tv_sec, status.st_ctim.tv_nsec).id();
  // For file systems that keep no true times.
  constexpr off_t kSamples = 256;
  std::string room(size_t{16} << 10, 0);
  const off_t gap = std::max<off_t>(std::ssize(room), status.st_size / kSamples);
  posix_fadvise(descriptor_, 0, 0, POSIX_FADV_RANDOM);
  for (off_t offset = 0; offset < status.st_size; offset += gap) {
    text = HashText(text.append(ReadAt(offset, room)));
  }
  return text;
}

}  // namespace varibatch::server
