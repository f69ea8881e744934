#pragma once

#include <filesystem>
#include <memory>

#include "core/data/dataset.h"

namespace varibatch {

struct DatasetSource {
  std::filesystem::path features;
  // Optional.
  std::filesystem::path labels;
  // Never refer to the file's memory, so that it may be overwritten while the dataset is in use.
  bool copy = false;
};

// The one reader behind the server, the upload command and the trainers.
// Throws an Error whose message begins with the file at fault.
std::shared_ptr<const Dataset> ReadDataset(const DatasetSource& source);

// Reads a .npy vector without rounding it to float32. Fails likewise.
Buffer<double> ReadVector(const std::filesystem::path& path);

}  // namespace varibatch
