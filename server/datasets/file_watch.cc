#include "server/datasets/file_watch.h"

#include <sys/stat.h>

#include <utility>

#include "core/base/error.h"

namespace varibatch::server {
namespace {

template <typename T>
Buffer<T> ViewOf(const Buffer<T>& values) {
  return {nullptr, values.data(), values.size()};
}

// Attributes are always copied out of the file.
bool MatchesItsId(const Dataset& dataset) try {
  const Matrix& features = dataset.features;
  return Dataset::Create({features.rows, features.columns, ViewOf(features.values),
                          ViewOf(features.halves), features.half_format},
                         {ViewOf(dataset.labels.classes), {}, {}}, dataset.projected_from)
             ->labelled_id == dataset.labelled_id;
} catch (const Error&) {
  return false;
}

}  // namespace

FileWatch::FileWatch(const std::filesystem::path& path,
                     const std::shared_ptr<const Dataset>& dataset)
    : file_(std::fopen(path.c_str(), "re"), std::fclose),
      dataset_(dataset),
      modified_(ModificationTime()) {}

timespec FileWatch::ModificationTime() const {
  struct stat status{};
  if (file_) fstat(fileno(file_.get()), &status);
  return status.st_mtim;
}

bool FileWatch::DatasetChanged() {
  const timespec before = std::exchange(modified_, ModificationTime());
  if (before.tv_sec == modified_.tv_sec && before.tv_nsec == modified_.tv_nsec) return false;
  const std::shared_ptr<const Dataset> dataset = dataset_.lock();
  return dataset && !MatchesItsId(*dataset);
}

}  // namespace varibatch::server
