#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/data/dataset.h"
#include "server/state/section_file.h"

namespace varibatch::server {

// A dataset as the sections of a file. They refer to this object and to the dataset.
class DatasetSections {
 public:
  explicit DatasetSections(const Dataset& dataset);
  DatasetSections(const DatasetSections&) = delete;
  DatasetSections& operator=(const DatasetSections&) = delete;

  std::span<const Section> sections() const { return sections_; }

  // The inverse. The features and the attributes stay in the file's memory.
  static std::shared_ptr<const Dataset> Decode(const SectionFile& file);
  // For a file that holds the two ids in place of the features.
  static std::shared_ptr<const Dataset> DecodeBeside(Matrix features, const SectionFile& file);

 private:
  std::vector<Index> shape_;
  Index projected_from_;
  std::vector<Index> name_sizes_;
  std::string names_;
  std::vector<Section> sections_;
};

// Names all that is stored of a dataset: its content, and also the names of its classes.
std::string StorageId(const Dataset& dataset);

}  // namespace varibatch::server
