// Preloaded into a server, this makes its disk behave like some network shares. ODD_DISK_SECONDS
// delays each sync of a file, and with ODD_DISK_FOLDERS a folder cannot be synced.
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

extern "C" int fsync(int fd) {  // NOLINT(readability-identifier-naming)
  struct stat status{};
  const bool folder = fstat(fd, &status) == 0 && S_ISDIR(status.st_mode);
  if (folder && std::getenv("ODD_DISK_FOLDERS") != nullptr) {
    errno = EINVAL;
    return -1;
  }
  if (const char* seconds = std::getenv("ODD_DISK_SECONDS"); seconds != nullptr && !folder) {
    sleep(std::strtoul(seconds, nullptr, 10));
  }
  return static_cast<int>(syscall(SYS_fsync, fd));
}
