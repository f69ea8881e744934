#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/dataset.h"

namespace varibatch::server {

// Puts an upload's chunks together. Nothing outside it changes until Finish has succeeded.
class Upload {
 public:
  // Refuses a shape that is past a limit before any data has been sent.
  Upload(Index rows, Index columns, bool has_labels, Index most_bytes);

  void AddFeatures(std::string_view bytes);
  void AddLabels(std::span<const int64_t> labels);
  void AddLabelName(std::string_view name);

  std::shared_ptr<const Dataset> Finish() &&;

 private:
  Index expected_bytes() const { return features_.values.size() * Index{sizeof(float)}; }

  Matrix features_;
  Index feature_bytes_ = 0;
  Buffer<int64_t> labels_;
  Index label_count_ = 0;
  std::vector<std::string> label_names_;
};

}  // namespace varibatch::server
