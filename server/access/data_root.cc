#include "server/access/data_root.h"

#include <algorithm>

#include "core/base/error.h"

namespace varibatch::server {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void RefusePath(std::string_view what) {
  Fail(Reason::kPermissionDenied, "the ", what,
       " does not exist under the server's data root, leads out of it, or is not this token's; "
       "give a path relative to --data-root that matches one of the token's patterns, if it has "
       "any");
}

}  // namespace

DataRoot::DataRoot(const fs::path& root, Rights rights) : rights_(std::move(rights)) {
  if (root.empty()) {
    Fail(Reason::kPermissionDenied,
         "this server loads no files by path; upload the data, or start it with --data-root");
  }
  root_ = fs::canonical(root);
}

bool DataRoot::Allows(const fs::path& real) const {
  if (std::ranges::mismatch(root_, real).in1 != root_.end()) return false;
  const std::string name = real.lexically_relative(root_);
  return rights_.Matches(Role::kAdmin, fs::is_directory(real) ? name + "/" : name);
}

bool DataRoot::AllowsAllOf(const fs::path& path) const try {
  // The system would stop reading the path at a NUL.
  if (path.native().find('\0') != std::string::npos || !Allows(fs::canonical(path))) return false;
  if (!fs::is_directory(path)) return true;
  // A link back to a parent ends in an error, when the system has followed too many.
  const fs::recursive_directory_iterator entries(path,
                                                 fs::directory_options::follow_directory_symlink);
  return std::ranges::all_of(entries,
                             [&](const auto& each) { return Allows(fs::canonical(each)); });
} catch (const fs::filesystem_error&) {
  return false;
}

fs::path DataRoot::Confine(const fs::path& asked, std::string_view field) const {
  // Not the link's target, which may lack the extension that tells its format.
  fs::path path = root_ / asked;
  if (!AllowsAllOf(path)) RefusePath(absl::StrCat(field, " path"));
  return path;
}

DatasetSource DataRoot::Confine(DatasetSource source) const {
  if (source.features.empty()) Fail(Reason::kInvalidRequest, "features is empty; give a path");
  source.features = Confine(source.features, "features");
  if (!source.labels.empty()) source.labels = Confine(source.labels, "labels");
  return source;
}

void DataRoot::Require(const fs::path& real) const {
  if (!Allows(real)) RefusePath("file");
}

}  // namespace varibatch::server
