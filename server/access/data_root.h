#pragma once

#include <filesystem>

#include "core/io/read_dataset.h"
#include "server/access/tokens.h"

namespace varibatch::server {

// The files that one caller may load: those under the root whose paths from there, with links
// followed, are names that the caller is an admin of. Each refusal is kPermissionDenied, and a
// missing file gets the same words, which tell nothing about other folders.
class DataRoot {
 public:
  DataRoot(const std::filesystem::path& root, Rights rights);

  // Turns the paths that a client gave into the server's, if all that they hold is allowed.
  DatasetSource Confine(DatasetSource source) const;
  // For a file that has been opened, since a link may have been swapped after Confine.
  void Require(const std::filesystem::path& real) const;

 private:
  bool Allows(const std::filesystem::path& real) const;
  bool AllowsAllOf(const std::filesystem::path& path) const;
  std::filesystem::path Confine(const std::filesystem::path& asked, std::string_view field) const;

  std::filesystem::path root_;
  Rights rights_;
};

}  // namespace varibatch::server
