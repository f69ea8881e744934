#include "core/io/mapped_file.h"

#include <arrow/io/file.h>

#include "core/base/error.h"
#include "core/io/columnar/arrow_support.h"

namespace varibatch {

SharedBytes MapFile(const std::filesystem::path& path) {
  // Asked first, because opening a named pipe would wait for a writer.
  std::error_code error;
  const auto size = static_cast<int64_t>(std::filesystem::file_size(path, error));
  if (error == std::errc::is_a_directory || error == std::errc::not_supported) {
    Fail(Reason::kInvalidData, "is not a regular file; save the data to a file and name that");
  }
  if (size == 0) Fail(Reason::kInvalidData, "is empty; save the data again");
  const auto file = arrow::io::MemoryMappedFile::Open(path, arrow::io::FileMode::READ);
  if (!file.ok()) {
    const auto& cause = file.status().detail();
    Fail(Reason::kInvalidData, "cannot be read (",
         cause ? cause->ToString() : file.status().message(),
         "); check the path and its permissions");
  }
  const std::shared_ptr<arrow::Buffer> bytes = io::Check((*file)->ReadAt(0, size));
  return {bytes, std::string_view(*bytes)};
}

}  // namespace varibatch
