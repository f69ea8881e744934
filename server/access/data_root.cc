#include "server/access/data_root.h"

#include <algorithm>

#include "core/base/error.h"

namespace varibatch::server {
namespace {

namespace fs = std::filesystem;

bool LeadsUnder(const fs::path& real_root, const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return !error && std::ranges::mismatch(real_root, real).in1 == real_root.end();
}

bool WhollyUnder(const fs::path& real_root, const fs::path& path) try {
  // The system would stop reading the path at a NUL.
  if (path.native().find('\0') != std::string::npos || !LeadsUnder(real_root, path)) return false;
  if (!fs::is_directory(path)) return true;
  // A link back to a parent ends in an error, when the system has followed too many.
  const fs::recursive_directory_iterator entries(path,
                                                 fs::directory_options::follow_directory_symlink);
  return std::ranges::all_of(entries,
                             [&](const auto& entry) { return LeadsUnder(real_root, entry); });
} catch (const fs::filesystem_error&) {
  return false;
}

fs::path Confine(const fs::path& real_root, const fs::path& asked, std::string_view field) {
  // Not the link's target, which may lack the extension that tells its format.
  fs::path path = real_root / asked;
  if (!WhollyUnder(real_root, path)) {
    Fail(Reason::kPermissionDenied, "the ", field,
         " path does not exist under the server's data root, or a link leads out of it; "
         "give a path relative to --data-root");
  }
  return path;
}

}  // namespace

DatasetSource ConfineToDataRoot(const fs::path& root, DatasetSource source) {
  if (root.empty()) {
    Fail(Reason::kPermissionDenied,
         "this server loads no files by path; upload the data, or start it with --data-root");
  }
  if (source.features.empty()) Fail(Reason::kInvalidRequest, "features is empty; give a path");
  const fs::path real_root = fs::canonical(root);
  source.features = Confine(real_root, source.features, "features");
  if (!source.labels.empty()) source.labels = Confine(real_root, source.labels, "labels");
  return source;
}

}  // namespace varibatch::server
