#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/io/mapped_file.h"
#include "core/io/read_options.h"
#include "core/io/row_store.h"
#include "core/io/value_collector.h"

namespace varibatch::io {

// What the readers are asked for, and the rows that they add, one shard after another.
struct Table {
  Index rows() const {
    const Index described = attributes.empty() ? labels.size() : attributes[0].size();
    return std::max(dense.rows() + sparse.rows, described);
  }

  ReadOptions options{};
  // Set for a file of labels alone: the number of rows that they are for.
  std::optional<Index> labels_for{};
  FileOpener open = MapFile;

  // The features are in one of these.
  RowStore dense{};
  SparseStore sparse{};
  ValueCollector labels{};
  std::vector<ValueCollector> attributes{};

  // Whether the features are columns of numbers that nobody named, so that ids may be among them.
  bool numbers_unasked = false;
  // The columns of numbers that gave way to a column of text which only looks like the features.
  Index numbers_passed_over = 0;
  Index rows_of_first_shard = 0;
  // What svmlight leaves open until all shards are read.
  struct Svmlight {
    std::optional<Index> first_column;
    bool has_classes;
  };
  std::optional<Svmlight> svmlight{};

  // For the summary. Names are empty where the file has none.
  std::vector<std::string> column_names{};
  std::string label_name{};
  std::vector<std::string> left_out{};
  std::vector<std::string> shard_names{};
};

}  // namespace varibatch::io
