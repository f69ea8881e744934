#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

namespace varibatch {

// Bytes that stay valid for as long as `owner` is held.
struct SharedBytes {
  std::shared_ptr<void> owner;
  std::string_view bytes;
};

// Maps a regular file read-only. Errors leave it to the caller to name the file.
SharedBytes MapFile(const std::filesystem::path& path);

using FileOpener = std::function<SharedBytes(const std::filesystem::path&)>;

}  // namespace varibatch
