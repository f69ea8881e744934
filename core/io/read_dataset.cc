#include "core/io/read_dataset.h"

#include "core/base/error.h"
#include "core/io/mapped_file.h"
#include "core/io/npy.h"

namespace varibatch {
namespace {

// Runs `read`, and puts the file's name before the message of any failure.
template <typename Read>
auto Blaming(const std::filesystem::path& path, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    Fail(error.reason(), path.string(), ": ", error.what());
  }
}

Matrix ReadFeatures(const std::filesystem::path& path) {
  const SharedBytes file = MapFile(path);
  return ToMatrix(ParseNpy(file.bytes), file.owner);
}

Labels ReadLabels(const std::filesystem::path& path, Index rows) {
  const SharedBytes file = MapFile(path);
  Labels labels = ToLabels(ParseNpy(file.bytes));
  if (labels.classes.size() != rows) {
    Fail(Reason::kInvalidData, "has ", labels.classes.size(), " labels for ", rows,
         " rows; give one label for each row");
  }
  return labels;
}

}  // namespace

std::shared_ptr<const Dataset> ReadDataset(const DatasetSource& source) {
  Matrix features = Blaming(source.features, [&] { return ReadFeatures(source.features); });
  if (source.copy) features.values = Buffer<float>::CopyOf(features.values);
  Labels labels;
  if (!source.labels.empty()) {
    labels = Blaming(source.labels, [&] { return ReadLabels(source.labels, features.rows); });
  }
  return Blaming(source.features,
                 [&] { return Dataset::Create(std::move(features), std::move(labels)); });
}

Buffer<double> ReadVector(const std::filesystem::path& path) {
  return Blaming(path, [&] { return ToVector(ParseNpy(MapFile(path).bytes)); });
}

}  // namespace varibatch
