#include "server/datasets/upload.h"

#include <cmath>

#include "core/base/error.h"

namespace varibatch::server {

Upload::Upload(Index rows, Index columns, bool has_labels, Index most_bytes) {
  Matrix::CheckShape(rows, columns);
  const double bytes = static_cast<double>(rows) * static_cast<double>(columns) * sizeof(float);
  if (bytes > static_cast<double>(most_bytes)) {
    Fail(Reason::kLimitExceeded, rows, " rows of ", columns, " columns are ",
         std::ceil(bytes / (1 << 20)), " MiB, above the limit of ",
         static_cast<double>(most_bytes) / (1 << 20),
         " MiB; upload less, or raise --max-upload-size");
  }
  features_ = Matrix::Zeros(rows, columns);
  if (has_labels) labels_ = Buffer<int64_t>(rows);
}

void Upload::AddFeatures(std::string_view bytes) {
  if (std::ssize(bytes) > expected_bytes() - feature_bytes_) {
    Fail(Reason::kInvalidData, "the upload has more than the ", expected_bytes(),
         " bytes of features that its header announced; send float32 values");
  }
  std::ranges::copy(bytes, reinterpret_cast<char*>(features_.values.data()) + feature_bytes_);
  feature_bytes_ += std::ssize(bytes);
}

void Upload::AddLabels(std::span<const int64_t> labels) {
  if (std::ssize(labels) > labels_.size() - label_count_) {
    Fail(Reason::kInvalidData, "the upload has more than the ", labels_.size(),
         " labels that its header announced; set has_labels, and give one label for each row");
  }
  std::ranges::copy(labels, labels_.data() + label_count_);
  label_count_ += std::ssize(labels);
}

void Upload::AddLabelName(std::string_view name) {
  if (labels_.empty()) {
    Fail(Reason::kInvalidData, "the upload has label names but no labels; set has_labels");
  }
  if (name.size() > Labels::kLongestName || std::ssize(label_names_) >= Labels::kMostClasses) {
    Fail(Reason::kLimitExceeded, "an upload may have ", Labels::kMostClasses, " label names of ",
         Labels::kLongestName, " bytes each; shorten the labels or group them");
  }
  label_names_.emplace_back(name);
}

std::shared_ptr<const Dataset> Upload::Finish() && {
  if (feature_bytes_ < expected_bytes()) {
    Fail(Reason::kInvalidData, "the upload broke off after ", feature_bytes_, " of ",
         expected_bytes(), " bytes of features; nothing was stored, so send it again");
  }
  if (label_count_ < labels_.size()) {
    Fail(Reason::kInvalidData, "there are ", label_count_, " labels for ", labels_.size(),
         " rows; give one label for each row");
  }
  return Dataset::Create(std::move(features_), Labels::From(labels_, label_names_));
}

}  // namespace varibatch::server
