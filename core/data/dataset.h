#pragma once

#include <memory>
#include <string>

#include "core/data/labels.h"
#include "core/data/matrix.h"

namespace varibatch {

// Finite features and optional labels. Immutable, and shared by everything prepared from it.
struct Dataset {
  // Checks the features and the number of labels, and hashes the content.
  static std::shared_ptr<const Dataset> Create(Matrix features, Labels labels = {});

  Index rows() const { return features.rows; }
  Index columns() const { return features.columns; }
  // Every row is in class 0 where there are no labels.
  int32_t ClassOf(Index row) const { return labels.empty() ? 0 : labels.classes[row]; }

  Matrix features;
  Labels labels;
  // Covers all that can change a batch: the values and the classes, but not the classes' names.
  std::string content_id;
};

}  // namespace varibatch
