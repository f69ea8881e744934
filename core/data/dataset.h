#pragma once

#include <memory>
#include <set>
#include <string>

#include "core/data/labels.h"
#include "core/data/matrix.h"
#include "core/data/sparse_matrix.h"

namespace varibatch {

// Finite features and optional labels. Immutable, and shared by everything prepared from it.
struct Dataset {
  // Checks the features and the number of labels, and hashes the content.
  static std::shared_ptr<const Dataset> Create(Matrix features, Labels labels = {},
                                               Index projected_from = 0);
  // Takes a canonical matrix. One that is modest when dense gives the dataset of its dense form.
  // A larger one is projected, and kept beside its projection if `keep_sparse` is set.
  static std::shared_ptr<const Dataset> FromSparse(SparseMatrix matrix, Labels labels,
                                                   bool keep_sparse);

  Index rows() const { return features.rows; }
  // The columns that kernels see, and those that the user gave.
  Index columns() const { return features.columns; }
  Index source_columns() const { return projected_from > 0 ? projected_from : columns(); }
  // Every row is in class 0 where there are no labels.
  int32_t ClassOf(Index row) const { return labels.empty() ? 0 : labels.classes[row]; }
  // All the ids below.
  std::set<std::string> Ids() const { return {features_id, labelled_id, content_id}; }

  Matrix features;
  Labels labels;
  // A prepared structure's key holds the id of the columns that it reads, so that it serves every
  // dataset that has them. These are the ids of the features, and of the features with the classes.
  std::string features_id;
  std::string labelled_id;
  // Covers all that can change a batch: the values and the classes, but not the classes' names.
  std::string content_id;
  // If `features` is the projection of a sparse matrix, that matrix's number of columns; else 0.
  Index projected_from = 0;
  // That matrix, for trainers. Samplers never need it, so the server leaves it empty.
  SparseMatrix sparse{};
};

}  // namespace varibatch
