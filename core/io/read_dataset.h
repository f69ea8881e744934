#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/data/dataset.h"
#include "core/data/standardization.h"
#include "core/io/mapped_file.h"
#include "core/io/read_options.h"

namespace varibatch {

// How a dataset's files were read.
struct ReadReport {
  // One line for people: the rows, the columns, the labels and whatever was left out.
  std::string summary;

  // What another file must share to be read as this one was.
  Index columns = 0;
  std::vector<std::string> column_names;
  std::vector<std::string> id_columns;
  Index first_svmlight_column = 0;
  Standardization standardization;
};

struct DatasetSource {
  // A file, or a folder of shards.
  std::filesystem::path features;
  // Optional. With it, options.label_column names a column of this file.
  std::filesystem::path labels;
  ReadOptions options{};
  // Never refer to the file's memory.
  bool copy = false;
  // Leave 16-bit features in their file, as Matrix::halves, where floats would be left there.
  bool keep_halves = false;
  // Fill in Dataset::sparse.
  bool keep_sparse = false;
  // For test rows: the report on the training rows, whose columns and scale they must have.
  const ReadReport* like = nullptr;
  FileOpener open = MapFile;
};

// The one reader behind the server, the upload command and the trainers.
// Throws an Error whose message begins with the file at fault.
std::shared_ptr<const Dataset> ReadDataset(const DatasetSource& source,
                                           ReadReport* report = nullptr);

// What to call the dataset in a file or folder: "a" for "a.npy", "a.csv.gz" and "a/".
std::string NameOf(const std::filesystem::path& path);

// Reads a .npy vector without rounding it to float32. Fails likewise.
Buffer<double> ReadVector(const std::filesystem::path& path);

}  // namespace varibatch
