#include "core/io/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "core/base/error.h"

namespace varibatch {
namespace {

[[noreturn]] void FailFromErrno() {
  Fail(Reason::kInvalidData, "cannot be read (", std::generic_category().message(errno),
       "); check the path and its permissions");
}

}  // namespace

SharedBytes MapFile(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) FailFromErrno();
  const absl::Cleanup close_file = [descriptor] { close(descriptor); };
  struct stat status{};
  if (fstat(descriptor, &status) != 0) FailFromErrno();
  if (!S_ISREG(status.st_mode)) {
    Fail(Reason::kInvalidData, "is not a regular file; save the data to a file and name that");
  }
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) Fail(Reason::kInvalidData, "is empty; save the data again");
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (memory == MAP_FAILED) FailFromErrno();
  return {{memory, [size](void* mapped) { munmap(mapped, size); }},
          {static_cast<const char*>(memory), size}};
}

}  // namespace varibatch
