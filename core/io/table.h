#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/data/labels.h"
#include "core/data/sparse_matrix.h"
#include "core/io/attribute_collector.h"
#include "core/io/read_options.h"
#include "core/io/row_store.h"

// What each format's reader is asked, and what it answers.
namespace varibatch::io {

struct Request {
  ReadOptions options{};
  // Set for a file of labels alone: the number of rows that they are for.
  std::optional<Index> labels_for{};
};

struct Table {
  bool has_features() const { return dense.rows() + sparse.rows > 0; }
  Index rows() const {
    if (has_features()) return dense.rows() + sparse.rows;
    return attributes.empty() ? labels.classes.size() : attributes[0].size();
  }

  // The features are in one of these.
  RowStore dense;
  SparseMatrix sparse;
  // svmlight gives no shape, and does not say whether it counts columns from 0 or from 1.
  bool shape_is_open = false;
  Labels labels;
  std::vector<AttributeCollector> attributes;

  // For the summary. Names are empty where the file has none.
  std::vector<std::string> column_names;
  std::string label_name;
  std::vector<std::string> left_out;
};

}  // namespace varibatch::io
