#pragma once

#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/attribute.h"
#include "core/data/labels.h"
#include "core/data/matrix.h"
#include "core/data/sparse_matrix.h"

namespace varibatch {

// Finite features, labels and named attributes, any of which may be absent. Immutable, and shared
// by everything prepared from it.
struct Dataset {
  static constexpr size_t kMostAttributes = 256;
  // The labels go by this name among the attributes.
  static constexpr std::string_view kLabelAttribute = "label";

  // Checks the features, the sizes and the attributes' names, and hashes the content. Without
  // features, `features` has the rows and no columns.
  static std::shared_ptr<const Dataset> Create(Matrix features, Labels labels = {},
                                               Index projected_from = 0,
                                               std::vector<Attribute> attributes = {});
  // The same for features that are known to have these ids, which are then not read.
  static std::shared_ptr<const Dataset> Identified(Dataset parts);
  // Takes a canonical matrix. One that is modest when dense gives the dataset of its dense form.
  // A larger one is projected, and kept beside its projection if `keep_sparse` is set.
  static std::shared_ptr<const Dataset> FromSparse(SparseMatrix matrix, Labels labels,
                                                   bool keep_sparse,
                                                   std::vector<Attribute> attributes = {});

  bool has_features() const { return columns() > 0; }
  void RequireFeatures() const;
  Index rows() const { return features.rows; }
  // The columns that kernels see, and those that the user gave.
  Index columns() const { return features.columns; }
  Index source_columns() const { return projected_from > 0 ? projected_from : columns(); }
  // Every row is in class 0 where there are no labels.
  int32_t ClassOf(Index row) const { return labels.empty() ? 0 : labels.classes[row]; }
  // Refuses a name that no attribute has. `option` is what asked for it.
  const Attribute& FindAttribute(std::string_view option, std::string_view name) const;

  // All the ids below, and those of the attributes.
  std::set<std::string> Ids() const;

  Matrix features;
  Labels labels;
  // A prepared structure's key holds the id of the columns that it reads, so that it serves every
  // dataset that has them. These are the ids of the features, and of the features with the classes.
  std::string features_id;
  std::string labelled_id;
  // Covers all that can change a batch: the values, the classes and the attributes, but not the
  // classes' names. Without attributes it is `labelled_id`.
  std::string content_id;
  // If `features` is the projection of a sparse matrix, that matrix's number of columns; else 0.
  Index projected_from = 0;
  // That matrix, for trainers. Samplers never need it, so the server leaves it empty.
  SparseMatrix sparse{};
  // In order of name.
  std::vector<Attribute> attributes{};
  // Unset without labels.
  Attribute label_attribute{};
};

}  // namespace varibatch
